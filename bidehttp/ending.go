package bidehttp

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/bide-go/bide/internal/wire"
)

// An endingBody calls end when it is closed, or a read meets its end or an error.
type endingBody struct {
	io.ReadCloser
	end func() // may be called again
	err error
}

// onEnd returns body as an endingBody. An upgraded connection stays writable.
func onEnd(body io.ReadCloser, end func()) io.ReadCloser {
	if body == http.NoBody {
		end()
		return body
	}
	return wire.KeepWritable(&endingBody{ReadCloser: body, end: end}, body)
}

// orOnDone returns a function that calls f once. The end of ctx calls it too, so that
// nothing is held by one who forgets to.
func orOnDone(ctx context.Context, f func()) func() {
	f = sync.OnceFunc(f)
	stop := context.AfterFunc(ctx, f)
	return func() {
		stop()
		f()
	}
}

func (b *endingBody) Read(p []byte) (n int, err error) {
	if b.err == nil {
		n, b.err = b.ReadCloser.Read(p)
	}
	if b.err != nil {
		b.end()
	}
	return n, b.err
}

func (b *endingBody) Close() error {
	defer b.end()
	return b.ReadCloser.Close()
}
