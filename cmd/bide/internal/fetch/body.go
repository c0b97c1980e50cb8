package fetch

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/bide-go/bide/internal/spool"
)

// A body is a request's content, in pieces that any number of attempts can read at
// once. It is nil if there is none.
type body []*io.SectionReader

func (b body) size() (size int64) {
	for _, piece := range b {
		size += piece.Size()
	}
	return size
}

func (b body) reader() io.Reader {
	readers := make([]io.Reader, len(b))
	for i, piece := range b {
		readers[i] = io.NewSectionReader(piece, 0, piece.Size())
	}
	return io.MultiReader(readers...)
}

func textPiece(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

// planBody reads the request's body, or with -G its query.
func (b *batch) planBody() (err error) {
	switch {
	case len(b.flags.uploads) > 0:
		var file *io.SectionReader
		file, err = b.wholeFile(b.flags.uploads[0])
		b.request.body = body{file}
	case len(b.flags.fields) > 0:
		b.request.body, err = b.readForm()
	case b.flags.get:
		b.query, err = b.readQuery()
	default:
		b.request.body, err = b.readData()
	}
	return err
}

// wholeFile reads a regular file in place, and so leaves it open. Anything else is
// spooled, and so is a file that claims to be empty, as those in /proc do.
func (b *batch) wholeFile(name string) (*io.SectionReader, error) {
	f, err := b.open(name)
	if err != nil {
		return nil, err
	}
	if start, size, ok := extent(f); ok && size > 0 {
		return io.NewSectionReader(f, start, size), nil
	}
	defer f.Close()
	return keep(name, f, asItIs)
}

// extent returns what is left to read of a regular file.
func extent(f *os.File) (start, size int64, ok bool) {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, 0, false
	}
	start, err = f.Seek(0, io.SeekCurrent)
	return start, info.Size() - start, err == nil
}

// keep spools r for the rest of the run, with each chunk of it rewritten.
func keep(name string, r io.Reader, rewrite func([]byte) []byte) (*io.SectionReader, error) {
	kept := &spool.Buffer{Memory: spoolMemory}
	for chunk := make([]byte, spoolMemory); ; {
		n, readErr := r.Read(chunk)
		_, err := kept.Write(rewrite(chunk[:n]))
		switch {
		case err != nil:
			return nil, fmt.Errorf("keeping the request's body for a retry: %w", err)
		case errors.Is(readErr, io.EOF):
			return kept.Reader(), nil
		case readErr != nil:
			return nil, readError(name, readErr)
		}
	}
}

func asItIs(chunk []byte) []byte { return chunk }

// nameUpload adds the name of -T's file to a URL that ends at a folder.
func (b *batch) nameUpload(u *url.URL) {
	if len(b.flags.uploads) == 0 || b.flags.uploads[0] == stdinName || u.Path != "" && !strings.HasSuffix(u.EscapedPath(), "/") {
		return
	}
	name := filepath.Base(b.flags.uploads[0])
	u.RawPath = strings.TrimSuffix(u.EscapedPath(), "/") + "/" + url.PathEscape(name)
	u.Path = strings.TrimSuffix(u.Path, "/") + "/" + name
}
