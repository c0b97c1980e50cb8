package run

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func scan(tb testing.TB, pattern, output string, writeSize int) findings {
	s := scanner{rules: new(Rules)}
	if err := s.rules.ThrottleOn.Add(pattern); err != nil {
		tb.Fatal(err)
	}
	for chunk := range slices.Chunk([]byte(output), writeSize) {
		if n, err := s.Write(chunk); n != len(chunk) {
			tb.Fatal(n, err)
		}
	}
	s.flush()
	if cap(s.line) > 2*longestLine {
		tb.Errorf("the scanner holds %d bytes", cap(s.line))
	}
	return s.found
}

func TestTheLongestWaitIsFoundHoweverTheOutputIsCut(t *testing.T) {
	long := strings.Repeat("x", longestLine-5)
	for output, want := range map[string]time.Duration{
		"wait 30.":                         30 * time.Second,
		"wait 1.5.\r\n":                    1500 * time.Millisecond,
		"wait 250ms.\rwait 2 Minutes.\n":   2 * time.Minute,
		"wait 1m30s.\n\nwait 1.":           90 * time.Second,
		"\x1b[1mwait\x1b[0m 7.":            7 * time.Second,
		"wait 0.":                          0,
		long + "wait 9." + long + long:     9 * time.Second,
		"wait 99999999999999999999999999.": 365 * 24 * time.Hour,
	} {
		for _, size := range []int{1, 3, 1 << 20} {
			if got := scan(t, `wait (?<wait>[^x]+)\.`, output, size); got != (findings{throttle: true, hint: want}) {
				t.Errorf("%.40q in writes of %d: %+v, want a wait of %v", output, size, got, want)
			}
		}
	}
}

func TestOnlyTheNamedGroupIsAWait(t *testing.T) {
	const pattern = `(429)|in (?<wait>\d+)s|after (?<wait>\d+)`
	for output, want := range map[string]findings{
		"status 429": {throttle: true},
		"after 4":    {throttle: true, hint: 4 * time.Second},
		"in\n5s":     {},
	} {
		if got := scan(t, pattern, output, 100); got != want {
			t.Errorf("%q: %+v, want %+v", output, got, want)
		}
	}
}

func FuzzWritesDoNotChangeTheFindings(f *testing.F) {
	f.Add("a\r\nwait 3\x1b[0m\nwait x", uint8(2))
	f.Fuzz(func(t *testing.T, output string, size uint8) {
		const pattern = `^wait (?<wait>.{1,6})$`
		if whole, cut := scan(t, pattern, output, 1<<20), scan(t, pattern, output, int(size)+1); whole != cut {
			t.Errorf("%+v whole, but %+v in pieces", whole, cut)
		}
	})
}
