package fetch

import (
	"cmp"
	"hash/fnv"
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
func fileNames(urls list) func(index int) string {
	own := func(index int) string { return fileName(urls.at(index).url) }
	taken := map[uint64]bool{}
	claim := func(name string) bool {
		key := nameKey(name)
		free := !taken[key]
		taken[key] = true
		return free
	}
	var clashes []int
	for i := range urls {
		if !claim(own(i)) {
			clashes = append(clashes, i)
		}
	}
	numbered, lastNumber := map[int]string{}, map[uint64]int{}
	for _, i := range clashes {
		name := own(i)
		key := nameKey(name)
		for n := max(lastNumber[key], 1) + 1; ; n++ {
			if numbered[i] = fit(name, "-"+strconv.Itoa(n)); claim(numbered[i]) {
				lastNumber[key] = n
				break
			}
		}
	}
	return func(index int) string { return cmp.Or(numbered[index], own(index)) }
}

// nameKey is the same for names that macOS or Windows takes for the same. It is a
// hash to save memory; a collision would only number a name that had no need of it.
func nameKey(name string) uint64 {
	name = strings.ToLower(strings.TrimRight(name, ". "))
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		name = norm.NFC.String(cases.Fold().String(norm.NFD.String(name)))
	}
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return hash.Sum64()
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
