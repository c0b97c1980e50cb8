package fetch

import (
	"cmp"
	"errors"
	"fmt"
	"mime/multipart"
	"net/textproto"
	"path/filepath"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

// A formPart is one parsed -F or --form-string.
type formPart struct {
	name, filename, contentType string
	content                     string // or the name of the file that holds it
	inFile                      bool
}

// readForm returns the multipart body, with its files left in place, and adds its
// boundary to the request's Content-Type.
func (b *batch) readForm() (form body, err error) {
	var framing strings.Builder
	w := multipart.NewWriter(&framing)
	for i, field := range b.flags.fields {
		p, err := parseField(field)
		if err != nil {
			return nil, exit.Usagef("-F number %d: %w", i+1, err)
		}
		content := textPiece(p.content)
		if p.inFile {
			content, err = b.wholeFile(p.content)
		}
		if err != nil {
			return nil, err
		}
		if _, err := w.CreatePart(p.header()); err != nil {
			return nil, err
		}
		form = append(form, textPiece(framing.String()), content)
		framing.Reset()
	}
	if kind := b.request.header.Get("Content-Type"); kind != "" {
		kind = boundaryParameter().ReplaceAllString(kind, "")
		b.request.header.Set("Content-Type", kind+"; boundary="+w.Boundary())
	}
	err = w.Close()
	return append(form, textPiece(framing.String())), err
}

var (
	boundaryParameter = lazy.Regexp(`(?i);\s*boundary=[^;]*`)
	// fieldWord is a quoted word, or all up to the next semicolon.
	fieldWord = lazy.Regexp(`(?s)^\s*(?:"((?:[^"\\]|\\.)*)"\s*(?:;|$)|([^;]*);?)`)

	unescapeWord = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
	escapeName   = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A") // as browsers and curl do
)

// parseField reads name=text, name=@file and name=<file, with ;type= and ;filename=.
func parseField(f use) (p formPart, err error) {
	var ok bool
	p.name, p.content, ok = strings.Cut(f.text, "=")
	if !ok {
		return p, errors.New("a field is name=text, name=@FILE or name=<FILE")
	}
	if f.flag == "form-string" {
		return p, nil
	}
	rest, attached := strings.CutPrefix(p.content, "@")
	p.inFile = attached
	if !attached {
		rest, p.inFile = strings.CutPrefix(rest, "<")
	}
	p.content, rest = cutWord(rest)
	if attached {
		p.filename = filepath.Base(p.content)
	}

	for strings.TrimSpace(rest) != "" {
		key, after, _ := strings.Cut(rest, "=")
		var value string
		value, rest = cutWord(after)
		switch lower := strings.ToLower(strings.TrimSpace(key)); {
		case lower == "type":
			p.contentType = value
		case lower == "filename":
			p.filename = value
		case p.contentType != "" && lower != "headers" && lower != "encoder":
			p.contentType += ";" + key + "=" + value // such as a charset
		default:
			return p, errors.New("only type= and filename= may follow a semicolon; --form-string sends text as it is")
		}
	}
	if !httpguts.ValidHeaderFieldValue(p.contentType) {
		return p, errBadValue
	}
	p.contentType = cmp.Or(p.contentType, typeByName(p.filename))
	if attached && p.content != stdinName {
		p.contentType = cmp.Or(p.contentType, typeByName(p.content), "application/octet-stream")
	}
	return p, nil
}

func cutWord(text string) (word, rest string) {
	m := fieldWord().FindStringSubmatch(text) // which always matches
	return unescapeWord.Replace(m[1]) + strings.TrimSpace(m[2]), text[len(m[0]):]
}

func (p formPart) header() textproto.MIMEHeader {
	disposition := fmt.Sprintf(`form-data; name="%s"`, escapeName.Replace(p.name))
	if p.filename != "" {
		disposition += fmt.Sprintf(`; filename="%s"`, escapeName.Replace(p.filename))
	}
	h := textproto.MIMEHeader{"Content-Disposition": {disposition}}
	if p.contentType != "" {
		h.Set("Content-Type", p.contentType)
	}
	return h
}

// fileTypes are those that curl knows. Package mime's depend on the machine.
var fileTypes = map[string]string{
	".gif": "image/gif", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".png": "image/png", ".svg": "image/svg+xml",
	".txt": "text/plain", ".htm": "text/html", ".html": "text/html", ".pdf": "application/pdf", ".xml": "application/xml",
}

func typeByName(name string) string { return fileTypes[strings.ToLower(filepath.Ext(name))] }
