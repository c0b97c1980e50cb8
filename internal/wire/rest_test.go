package wire

import (
	"fmt"
	"math/big"
	"regexp"
	"testing"
)

// FuzzParseContentRange holds the parser to RFC 9110's grammar, section 14.4.
func FuzzParseContentRange(f *testing.F) {
	for _, seed := range []string{
		"bytes 4-9/10", "bytes 0-0/1", "Bytes 4-9/*", "bytes 04-09/010", "bytes */10", "bytes 9-4/10", "bytes 4-9/9",
		"bytes 4-9", "bytes -4-9/10", "bytes +4-9/10", "bytes 4-9/1_0", "bytes  4-9/10", "items 4-9/10", "",
		"bytes 0-4611686018427387903/*", "bytes 0-9223372036854775807/*", "bytes 0-1/99999999999999999999",
	} {
		f.Add(seed)
	}
	grammar := regexp.MustCompile(`^(?i:bytes) (\d+)-(\d+)/(\d+|\*)$`)
	model := func(value string) string {
		match := grammar.FindStringSubmatch(value)
		if match == nil {
			return "invalid"
		}
		n := [3]int64{2: unknown}
		for i, digits := range match[1:] {
			if number, ok := new(big.Int).SetString(digits, 10); ok && number.BitLen() > 62 {
				return "invalid"
			} else if ok {
				n[i] = number.Int64()
			}
		}
		if n[0] > n[1] || n[2] != unknown && n[2] <= n[1] {
			return "invalid"
		}
		return fmt.Sprint(n[0], n[1], n[2])
	}
	f.Fuzz(func(t *testing.T, value string) {
		got := "invalid"
		if from, last, size, ok := parseContentRange(value); ok {
			got = fmt.Sprint(from, last, size)
		}
		if want := model(value); got != want {
			t.Errorf("%q: got %s, want %s", value, got, want)
		}
	})
}
