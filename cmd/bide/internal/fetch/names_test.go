package fetch

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func namesOf(paths ...string) []string {
	var urls []entry
	for _, path := range paths {
		if _, err := parseURL("http://example.com" + path); err == nil {
			urls = append(urls, entry{text: "http://example.com" + path})
		}
	}
	return fileNames(urls)
}

func TestAFileIsNamedAfterTheLastSegment(t *testing.T) {
	for path, want := range map[string]string{
		"/a/b.txt?c=d#e": "b.txt", "/a/b/": "b", "/.gitignore": ".gitignore", "/caf%C3%A9%20noir": "café noir",
		"": "index", "/": "index", "/.": "index", "/a/..": "index", "/%2e%2E": "index", "/%20": "index",
		"/..%2f..%2fetc": ".._.._etc", "/a%5Cb": "a_b", "/%252f": "%2f", "/a%00%0A%1B%FF%E2%80%AE": "a_____",
		"/" + strings.Repeat("x", 255):             strings.Repeat("x", 255),
		"/" + strings.Repeat("€", 100) + ".tar.gz": strings.Repeat("€", 82) + ".tar.gz",
		"/a." + strings.Repeat("x", 300):           "a." + strings.Repeat("x", 253),
	} {
		if got := namesOf(path); !slices.Equal(got, []string{want}) {
			t.Errorf("%q is saved as %q, want %q", path, got, want)
		}
	}
}

func TestNamesThatClashAreNumbered(t *testing.T) {
	got := namesOf("/a.tar.gz", "/x/a.tar.gz", "/A.tar.gz", "/a-2.tar.gz", "/%C3%A9", "/e%CC%81", "/b", "/b.", "/", "/index")
	want := []string{"a.tar.gz", "a-3.tar.gz", "A-4.tar.gz", "a-2.tar.gz", "é", "e\u0301-2", "b", "b-2.", "index", "index-2"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzFileNames(f *testing.F) {
	f.Add("/a", "/A")
	f.Add("/..%2f", "/%00")
	f.Add("/"+strings.Repeat("é", 200), "/"+strings.Repeat("é", 201))
	f.Fuzz(func(t *testing.T, a, b string) {
		names := namesOf(a, b, a, b)
		for i, name := range names {
			if !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." || len(name) > longestName ||
				!utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
				t.Errorf("%q is no plain name", name)
			}
			if slices.ContainsFunc(names[:i], func(other string) bool { return strings.EqualFold(name, other) }) {
				t.Errorf("%q is given twice", name)
			}
		}
	})
}
