package bidellm

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/bide-go/bide/internal/wire"
)

// maxBody is the largest request that is read. It is what Anthropic accepts, and
// far more text than any model does.
const maxBody = 32 << 20

// readBody returns req's body if it may be a prompt, and leaves req, which it
// may change, with the same bytes to send. After an error the body is closed.
func readBody(req *http.Request) ([]byte, error) {
	if !mayBePrompt(req) {
		return nil, nil
	}
	ctx, src := req.Context(), req.Body
	closeSrc := closerFunc(sync.OnceValue(src.Close))
	stop := context.AfterFunc(ctx, func() { closeSrc.Close() }) // which ends a Read that waits
	data, err := readAll(io.LimitReader(src, maxBody+1), req.ContentLength)
	if !stop() {
		err = ctx.Err()
	}
	if err == nil && len(data) > maxBody {
		req.Body = readCloser{io.MultiReader(bytes.NewReader(data), src), closeSrc}
		return nil, nil
	}
	closeSrc.Close()

	if req.GetBody == nil {
		req.GetBody = getterOf(data)
	}
	if err == nil {
		// With the caller's GetBody, a call in the queue keeps no copy of its prompt.
		req.Body, err = req.GetBody()
	}
	if err != nil {
		return nil, fmt.Errorf("bidellm: reading the request's body: %w", err)
	}
	return data, nil
}

// readAll makes one copy of a body that has the size which it states.
func readAll(body io.Reader, size int64) ([]byte, error) {
	if size <= 0 {
		return io.ReadAll(body)
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := data.ReadFrom(body)
	return data.Bytes(), err
}

func mayBePrompt(req *http.Request) bool {
	if req.Method != http.MethodPost || !wire.HasBody(req) || startsJob(req.URL.Path) {
		return false
	}
	if req.ContentLength > maxBody || req.Header.Get("Content-Encoding") != "" || req.Context().Err() != nil {
		return false
	}
	switch kind := wire.MediaType(req.Header); kind {
	case "", "text/plain", "application/x-www-form-urlencoded": // what fetch and curl say if not told
		return true
	default:
		return strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json")
	}
}

func getterOf(data []byte) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
}

type readCloser struct {
	io.Reader
	io.Closer
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }
