package proxy

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
	"github.com/bide-go/bide/internal/wire"
)

// connections send each attempt to one upstream, and count what comes back.
type connections struct {
	pool *wire.Pool
	idle time.Duration
	// onlyResumable leaves a stalled download alone if to cut it could only fail it.
	onlyResumable bool
	tally         *tally
}

func newConnections(model *http.Transport, u *Upstream, idle time.Duration, t *tally) *connections {
	if model == nil {
		model = onward.Transport(u.TLS)
	}
	return &connections{wire.NewPool(model), idle, u.unnamed, t}
}

func (c *connections) RoundTrip(req *http.Request) (*http.Response, error) {
	route := wire.RouteOf(c.pool)
	resp, err := route.Base.RoundTrip(wire.ForEnd(req))
	if err != nil {
		return nil, err
	}
	c.tally.update(func(h *HostTotals) { h.Statuses[resp.StatusCode]++ })
	// An upgraded connection must stay writable.
	if resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols {
		body := &countedBody{ReadCloser: resp.Body, tally: c.tally}
		resp.Body = body
		if c.idle > 0 && c.isDownload(req, resp) {
			resp.Body = &downloadBody{ReadCloser: body, idle: c.idle, stalled: func() { route.Abandon(req.URL.Scheme) }}
		}
	}
	return resp, nil
}

// isDownload tells a file from a live stream, in which a pause is no fault.
func (c *connections) isDownload(req *http.Request, resp *http.Response) bool {
	_, validator, strong := wire.Validator(resp.Header)
	if c.onlyResumable {
		return req.Method == http.MethodGet && strong && resp.Header.Get("Accept-Ranges") == "bytes"
	}
	return req.Method == http.MethodGet && (resp.ContentLength > 0 || validator != "")
}

type countedBody struct {
	io.ReadCloser
	tally *tally
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.tally.update(func(h *HostTotals) { h.Bytes += int64(n) })
	return n, err
}

// A downloadBody turns a stall into a timeout, after which bidehttp asks for the rest.
// Only time spent inside Read counts, so a slow client is not taken for one.
type downloadBody struct {
	io.ReadCloser
	idle    time.Duration
	stalled func()
	timer   *time.Timer
}

func (b *downloadBody) Read(p []byte) (int, error) {
	if b.timer == nil {
		b.timer = time.AfterFunc(b.idle, func() { b.Close() })
	} else {
		b.timer.Reset(b.idle)
	}
	n, err := b.ReadCloser.Read(p)
	if !b.timer.Stop() {
		b.stalled()
		err = fmt.Errorf("no data for %v: %w", b.idle, os.ErrDeadlineExceeded)
	}
	return n, err
}
