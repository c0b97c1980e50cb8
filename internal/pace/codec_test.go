package pace

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"
)

// v1.json has every field of the stored format. Later releases must still read it.
func storedV1(tb testing.TB) []byte {
	text, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		tb.Fatal(err)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		tb.Fatal(err)
	}
	return compact.Bytes()
}

func TestFormat1OpensWhole(t *testing.T) {
	stored := storedV1(t)
	s, err := Decode(stored, start)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := s.Encode(); err != nil || !bytes.Equal(again, stored) {
		t.Errorf("it was written back as %s, %v", again, err)
	}
	if got := s.Next(start, s.Route("/search/x"), crowd, Rate{}) - start; got != 41*time.Second {
		t.Errorf("its hold ends in %v, want 41s", got)
	}
	if s.Route("/repos") != nil {
		t.Error("its scope covers another route")
	}
}

func TestStoredStateHoldsNoText(t *testing.T) {
	var s State
	exchange(&s, start, "/bot-hunter2/send", Reply{Result: Refused, Quota: &Reading{Name: "hunter2", Reset: time.Minute}})
	if stored, err := s.Encode(); err != nil || strings.Contains(string(stored), "hunter2") {
		t.Errorf("got %s, %v", stored, err)
	}
}

var rubbish = []string{
	``, `hunter2`, `[]`, `{"lanes":[null]}`, `{"lanes":[{}]}`, `{"rate_at":-1}`,
	`{"lanes":[{"id":1,"window":{"size":-1}}]}`,
	`{"lanes":[{"id":1,"sent_at":9000000000000000000}]}`,
	`{"lanes":[{"id":1,"flights":{"batches":[{"at":5,"n":0}]}}]}`,
	`{"lanes":[{"id":1,"flights":{"batches":[{"at":5,"n":1},{"at":4,"n":1}]}}]}`,
	`{"lanes":[{"id":1,"quota":{"slow":-9223372036854775808}}]}`,
}

func TestRubbishIsRefused(t *testing.T) {
	for _, text := range rubbish {
		if _, err := Decode([]byte(text), start); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got error %v", text, err)
		}
	}
}

// FuzzDecode checks that whatever is accepted can be used, and stored again.
func FuzzDecode(f *testing.F) {
	f.Add(storedV1(f))
	for _, text := range rubbish {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Decode(data, start)
		if err != nil {
			return
		}
		for i, result := range []Result{Refused, Admitted, Refused} {
			now := start + Time(i)*time.Second
			exchange(&s, now, "/search", Reply{Result: result})
			s.Next(now, s.Route("/search"), crowd, Rate{})
			if turn := s.Turn(now, s.Route("/search"), 1000, Rate{}); turn < now {
				t.Errorf("a turn at %v, before %v", turn, now)
			}
		}
		if _, err := s.Encode(); err != nil {
			t.Error(err)
		}
	})
}
