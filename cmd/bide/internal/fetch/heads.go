package fetch

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

// planDump opens the file of -D.
func (b *batch) planDump() error {
	if b.flags.dumpHeader == "" {
		return nil
	}
	p, err := b.namedPlace(b.flags.dumpHeader)
	switch {
	case err != nil:
	case p.kind == toStdout:
		b.dumpsOut = true
	case p.kind == toDevice:
		b.dump, err = os.OpenFile(p.path, os.O_WRONLY|os.O_APPEND, 0)
	default:
		b.dump, err = os.Create(p.path)
	}
	if err != nil {
		return exit.Usagef("-D %s: %w", b.flags.dumpHeader, cause(err))
	}
	return nil
}

// putHeads comes before a body that goes to w.
func (t *transfer) putHeads(w io.Writer) error {
	err := t.dumpHeads()
	if err == nil && t.flags.showsHeads() {
		_, err = w.Write(t.heads.Bytes())
	}
	return err
}

// dumpHeads gives -D the heads of the latest try, unless it has had them.
func (t *transfer) dumpHeads() (err error) {
	switch {
	case t.dumped:
	case t.dump != nil:
		_, err = t.dump.Write(t.heads.Bytes()) // in one write, as other jobs share the file
	case t.dumpsOut && (t.place.kind != toStdout || t.part.size == 0):
		_, err = t.stdout.Write(t.heads.Bytes())
	}
	t.dumped = true
	return err
}

// writeHead writes a response's head as curl -i does, but with its fields sorted.
func writeHead(w *bytes.Buffer, resp *http.Response) {
	fmt.Fprintf(w, "HTTP/%s %s\r\n", httpVersion(resp), resp.Status)
	resp.Header.Write(w) //nolint:errcheck // A Buffer takes every write.
	w.WriteString("\r\n")
}

func httpVersion(resp *http.Response) string {
	return strings.Replace(strings.TrimPrefix(resp.Proto, "HTTP/"), "2.0", "2", 1)
}
