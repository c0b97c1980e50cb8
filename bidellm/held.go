package bidellm

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

const (
	// holdTime trades the errors that are retried unseen against how long a caller
	// goes without the headers of a model that is slow to start.
	holdTime = 15 * time.Second

	// holdBytes has room for OpenAI's Responses, whose opening events repeat the
	// request's instructions and tools.
	holdBytes = 512 << 10

	chunkSize = 4 << 10
)

var errHeldEnough = errors.New("the opening is over its bounds")

// A heldBody can be read ahead for a limited time, and then read from its start.
type heldBody struct {
	src     io.ReadCloser
	held    []byte
	err     error      // what follows held; nil if src has more
	pending chan chunk // of a read ahead that has not returned; nil for none
}

type chunk struct {
	data []byte
	err  error
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// ahead returns a reader of what follows the held bytes, which holds those too. The
// policy's timeouts run until the response is returned, so it stops well before them.
func (b *heldBody) ahead(ctx context.Context, limit time.Duration) io.Reader {
	if left, ok := wire.TimeLeft(ctx); ok {
		limit = min(limit, left/2)
	}
	deadline, given := time.Now().Add(limit), len(b.held)
	return readerFunc(func(p []byte) (int, error) {
		for given == len(b.held) {
			if err := b.fill(ctx, time.Until(deadline)); err != nil {
				return 0, err
			}
		}
		n := copy(p, b.held[given:])
		given += n
		return n, nil
	})
}

// fill reads on a goroutine, so that it can stop waiting without losing a byte.
func (b *heldBody) fill(ctx context.Context, limit time.Duration) error {
	switch {
	case b.err != nil:
		return b.err
	case limit <= 0 || len(b.held) >= holdBytes:
		return errHeldEnough
	case b.pending == nil:
		b.pending = make(chan chunk, 1)
		go func(result chan<- chunk, data []byte) {
			n, err := b.src.Read(data)
			result <- chunk{data[:n], err}
		}(b.pending, make([]byte, min(chunkSize, holdBytes-len(b.held))))
	}
	select {
	case c := <-b.pending:
		b.add(c)
		return nil
	case <-time.After(limit):
		return errHeldEnough
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *heldBody) add(c chunk) { b.held, b.err, b.pending = append(b.held, c.data...), c.err, nil }

func (b *heldBody) Read(p []byte) (int, error) {
	if len(b.held) == 0 && b.pending != nil {
		b.add(<-b.pending)
	}
	switch {
	case len(b.held) > 0:
		n := copy(p, b.held)
		b.held = b.held[n:]
		return n, nil
	case b.err != nil:
		return 0, b.err
	}
	b.held = nil
	return b.src.Read(p)
}

func (b *heldBody) Close() error { return b.src.Close() }
