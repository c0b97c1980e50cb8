package fetch

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

const (
	// longestQuery is far more than servers take.
	longestQuery = 1 << 20
	// longestForm bounds a file whose text is rewritten, and so copied first.
	longestForm = 1 << 30
)

// readData joins -d and its relatives with ampersands.
func (b *batch) readData() (joined body, err error) {
	for i, d := range b.flags.data {
		if i > 0 {
			joined = append(joined, textPiece("&"))
		}
		text, file, isFile := splitData(d)
		joined = append(joined, textPiece(text))
		if !isFile {
			continue
		}
		piece, err := b.dataFile(d.flag, file)
		if err != nil {
			return nil, err
		}
		joined = append(joined, piece)
	}
	return joined, nil
}

// splitData returns the text to send for d, and the file whose content follows that.
func splitData(d use) (text, file string, isFile bool) {
	if d.flag != "data-urlencode" {
		file, isFile = strings.CutPrefix(d.text, "@")
		if isFile && d.flag != "data-raw" {
			return "", file, true
		}
		return d.text, "", false
	}
	name, content, isText := strings.Cut(d.text, "=")
	if !isText {
		name, file, isFile = strings.Cut(d.text, "@")
	}
	switch {
	case !isText && !isFile:
		name, content = "", d.text
	case name != "":
		name += "="
	}
	return name + url.QueryEscape(content), file, isFile
}

func (b *batch) dataFile(flag, name string) (*io.SectionReader, error) {
	if flag == "data-binary" {
		return b.wholeFile(name)
	}
	f, err := b.open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	limit := int64(longestForm)
	if b.flags.get {
		limit = longestQuery
	}
	return keep(name, http.MaxBytesReader(nil, f, limit), func(chunk []byte) []byte {
		if flag == "data-urlencode" {
			return []byte(url.QueryEscape(string(chunk)))
		}
		return slices.DeleteFunc(chunk, func(c byte) bool { return c == '\r' || c == '\n' || c == 0 }) // as curl does
	})
}

// readQuery returns the data for -G.
func (b *batch) readQuery() (string, error) {
	data, err := b.readData()
	if err != nil {
		return "", err
	}
	if data.size() > longestQuery {
		return "", exit.Usagef("-G: the data is over %d MiB, too long for a URL", longestQuery>>20)
	}
	query, err := io.ReadAll(data.reader())
	if strings.ContainsFunc(string(query), func(r rune) bool { return r <= ' ' || r == unicode.MaxASCII || r == '#' }) {
		return "", exit.Usagef("-G: the data has a space, a # or a control character in it; use --data-urlencode")
	}
	return string(query), err
}
