package wire

import (
	"net/http"
	"testing"
	"time"
)

// FuzzParseDate holds the parser to package time's.
func FuzzParseDate(f *testing.F) {
	for _, seed := range []string{
		"Sun, 06 Nov 1994 08:49:37 GMT", "Tue, 29 Feb 2028 23:59:59 GMT", "Mon, 29 Feb 2027 00:00:00 GMT", "Sun, 00 Nov 1994 08:49:37 GMT",
		"Sun, 06 Nov 1994 24:00:00 GMT", "Sun, 06 Nov 1994 08:49:60 GMT", "Sun, 06 n Fe1994 08:49:37 GMT", "n, Mo06 Nov 1994 08:49:37 GMT",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := ParseDate(text)
		want, err := time.Parse(http.TimeFormat, text)
		if ok && (err != nil || !got.Equal(want)) || !ok && err == nil && want.Format(http.TimeFormat) == text {
			t.Errorf("%q: got %v, %v; want %v, %v", text, got, ok, want, err)
		}
	})
}
