package fetch

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

const (
	longestName      = 255 // bytes, on the usual file systems
	longestExtension = 32
	namelessName     = "index"
)

// fileNames gives each URL a name of its own in one folder. The first URL with a
// name keeps it, and later ones are numbered: a.txt, a-2.txt. So the names depend
// on the list alone, and a second run replaces the files of the first.
func fileNames(list []entry) []string {
	names := make([]string, len(list))
	lastNumber := make(map[string]int, len(list)) // by the key of each name that is taken
	var clashes []int
	for i, e := range list {
		names[i] = fileName(e.parsedURL())
		key := nameKey(names[i])
		if lastNumber[key] > 0 {
			clashes = append(clashes, i)
		}
		lastNumber[key] = 1
	}
	for _, i := range clashes {
		name, key := names[i], nameKey(names[i])
		for lastNumber[nameKey(names[i])] > 0 {
			lastNumber[key]++
			names[i] = fit(name, "-"+strconv.Itoa(lastNumber[key]))
		}
		lastNumber[nameKey(names[i])] = 1
	}
	return names
}

// nameKey is the same for names that macOS or Windows takes for the same.
func nameKey(name string) string {
	name = strings.ToLower(strings.TrimRight(name, ". "))
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return norm.NFC.String(cases.Fold().String(norm.NFD.String(name)))
	}
	return name
}

// fileName is the URL's last segment, decoded, as a plain name within a folder.
func fileName(u *url.URL) string {
	_, segment := path.Split(strings.TrimRight(u.EscapedPath(), "/"))
	segment, _ = url.PathUnescape(segment) // EscapedPath is always valid
	return cmp.Or(plainName(segment), namelessName)
}

// remoteName is the name that curl's -O gives: the last segment of a URL as it was
// typed. It is empty if there is none.
func remoteName(text string) string {
	if _, rest, ok := cutScheme(text); ok {
		text = rest
	}
	text, _, _ = strings.Cut(text, "#")
	text, _, _ = strings.Cut(text, "?")
	_, text, _ = strings.Cut(text, "/")
	return plainName(lastSegment(text))
}

// filenameParameter is as lenient as curl. Package mime refuses the bare names with
// spaces that servers send.
var filenameParameter = lazy.Regexp(`(?i)(?:^|;)\s*filename=\s*(?:"([^"]*)"|'([^']*)'|([^;]*))`)

// dispositionName is the name that curl's -J gives, or empty if there is none.
func dispositionName(h http.Header) string {
	m := filenameParameter().FindStringSubmatch(h.Get("Content-Disposition"))
	if m == nil {
		return ""
	}
	return plainName(lastSegment(strings.TrimSpace(m[1] + m[2] + m[3])))
}

func lastSegment(text string) string { return text[strings.LastIndexAny(text, `/\`)+1:] }

// plainName makes segment a name within a folder, or returns "" if it holds none.
func plainName(segment string) string {
	reserved := `/\`
	if runtime.GOOS == "windows" {
		reserved += `:*?"<>|`
	}
	name := fit(strings.Map(func(r rune) rune {
		if !strconv.IsGraphic(r) || strings.ContainsRune(reserved, r) {
			return '_'
		}
		return r
	}, strings.ToValidUTF8(segment, "_")), "")

	switch {
	case strings.Trim(name, ". ") == "":
		return ""
	case !filepath.IsLocal(name): // a device on Windows, such as NUL
		return fit("_"+name, "")
	}
	return name
}

// fit puts suffix before name's extension, and cuts the stem to make room.
func fit(name, suffix string) string {
	ext := path.Ext(name)
	if strings.HasSuffix(name, ".tar"+ext) {
		ext = ".tar" + ext
	}
	if ext == name || len(ext) > longestExtension {
		ext = ""
	}
	stem := strings.TrimSuffix(name, ext)
	stem = stem[:min(len(stem), longestName-len(suffix)-len(ext))]
	return strings.ToValidUTF8(stem, "") + suffix + ext
}
