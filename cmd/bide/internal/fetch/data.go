package fetch

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

// Data is the argument of one -d, --data-binary, --data-raw or --data-urlencode.
type Data struct {
	Kind DataKind
	Text string
}

// A DataKind says how the text of a [Data] is read.
type DataKind int

// The kinds of data.
const (
	Form    DataKind = iota // a leading @ names a file, whose line breaks are dropped
	Binary                  // a leading @ names a file, which is sent as it is
	Raw                     // @ is text
	Encoded                 // [name]=text or [name]@file, of which the content is escaped
)

const (
	// longestQuery is far more than servers take.
	longestQuery = 1 << 20
	// longestForm bounds a file whose text is rewritten, and so copied first.
	longestForm = 1 << 30
)

// readData joins the data with ampersands.
func (b *batch) readData() (joined body, err error) {
	for i, d := range b.Data {
		piece, err := b.dataPiece(d)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			joined = append(joined, textPiece("&"))
		}
		joined = append(joined, piece)
	}
	return joined, nil
}

func (b *batch) dataPiece(d Data) (*io.SectionReader, error) {
	if d.Kind == Encoded {
		return b.encodedPiece(d.Text)
	}
	name, isFile := strings.CutPrefix(d.Text, "@")
	switch {
	case !isFile || d.Kind == Raw:
		return textPiece(d.Text), nil
	case d.Kind == Binary:
		return b.wholeFile(name)
	}
	f, err := b.open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return keep(name, oneLine{b.bounded(f)})
}

func (b *batch) encodedPiece(text string) (*io.SectionReader, error) {
	name, rest, hasName := strings.Cut(text, "=")
	content := io.Reader(strings.NewReader(rest))
	if !hasName {
		var isFile bool
		if name, rest, isFile = strings.Cut(text, "@"); !isFile {
			return textPiece(url.QueryEscape(text)), nil
		}
		f, err := b.open(rest)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		content = b.bounded(f)
	}
	if name != "" {
		name += "="
	}
	return keep("--data-urlencode's file", io.MultiReader(strings.NewReader(name), &escaped{r: content}))
}

func (b *batch) bounded(f io.ReadCloser) io.Reader {
	if b.Get {
		return http.MaxBytesReader(nil, f, longestQuery)
	}
	return http.MaxBytesReader(nil, f, longestForm)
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
	if strings.ContainsFunc(string(query), func(r rune) bool { return r <= ' ' || r == 0x7f || r == '#' }) {
		return "", exit.Usagef("-G: the data has a space, a # or a control character in it; use --data-urlencode")
	}
	return string(query), err
}

// oneLine drops the bytes that curl's -d drops from a file.
type oneLine struct{ r io.Reader }

func (o oneLine) Read(p []byte) (int, error) {
	n, err := o.r.Read(p)
	return len(slices.DeleteFunc(p[:n], func(c byte) bool { return c == '\r' || c == '\n' || c == 0 })), err
}

// escaped reads r as a form's value.
type escaped struct {
	r     io.Reader
	ready string
	err   error
}

func (e *escaped) Read(p []byte) (n int, err error) {
	if e.ready == "" && e.err == nil {
		n, e.err = e.r.Read(p)
		e.ready = url.QueryEscape(string(p[:n]))
	}
	n = copy(p, e.ready)
	if e.ready = e.ready[n:]; e.ready != "" {
		return n, nil
	}
	return n, e.err
}
