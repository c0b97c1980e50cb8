package proxy

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzAnIndexComesOutTheSameHoweverItArrives(f *testing.F) {
	f.Add(`<a href="http://a.test/b?c&amp;key=1">http</a> ["http:\/\/a.test\\/\u0026key=1"]`)
	f.Fuzz(func(t *testing.T, page string) {
		if len(page) > longestLink {
			return
		}
		rewritten := func(source io.Reader, edit func(string) string) string {
			text, err := io.ReadAll(editedIndex(io.NopCloser(source), false, edit))
			if err != nil {
				t.Fatal(err)
			}
			return string(text)
		}
		if got := rewritten(strings.NewReader(page), strings.Clone); got != page {
			t.Errorf("with no link changed, got %q", got)
		}
		u, _ := ParseUpstream("http://a.test?key=1")
		whole, byByte := rewritten(strings.NewReader(page), u.withoutQuery), rewritten(iotest.OneByteReader(strings.NewReader(page)), u.withoutQuery)
		if whole != byByte {
			t.Errorf("got %q at once, and %q byte by byte", whole, byByte)
		}
	})
}
