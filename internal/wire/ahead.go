package wire

import (
	"context"
	"io"
	"net/http"

	"github.com/bide-go/bide/internal/spool"
)

// ErrMore ends a read [Ahead] that met a bound before the body's end.
var ErrMore = spool.ErrMore

// A heldBody is a response's body that can be read ahead.
type heldBody struct {
	reader io.Reader
	tape   *spool.Tape
	begun  bool // its reader has given some of it out
}

func (b *heldBody) Read(p []byte) (int, error) {
	b.begun = true
	return b.reader.Read(p)
}

func (b *heldBody) Close() error { return b.tape.Close() }

// Ahead returns a reader of resp's body that leaves resp.Body whole. It ends as the body does,
// or else with [ErrMore]: past limit bytes, or when ctx ends while it waits.
func Ahead(ctx context.Context, resp *http.Response, limit int64) io.Reader {
	body, held := resp.Body.(*heldBody)
	if !held || body.begun {
		body = &heldBody{tape: spool.NewTape(resp.Body)}
		body.reader, _ = body.tape.Open(0) // the first reader cannot fail
		resp.Body = body
	}
	return body.tape.Ahead(ctx, limit)
}
