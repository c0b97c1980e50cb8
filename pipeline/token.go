package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/internal/redact"
)

// A TokenError is the failure of a [Bearer] step's token function. [errors.Is]
// and [errors.As] look into Err, but not for a [*bidehttp.StatusError]: the token
// server's 404 or 429 must not pass for the API's.
type TokenError struct{ Err error }

func (e *TokenError) Error() string {
	return "pipeline: getting a bearer token: " + redact.Text(fmt.Sprint(e.Err))
}

// Is serves [errors.Is].
func (e *TokenError) Is(target error) bool { return errors.Is(e.Err, target) }

// As serves [errors.As].
func (e *TokenError) As(target any) bool {
	_, status := target.(**bidehttp.StatusError)
	return !status && errors.As(e.Err, target)
}

// A tokenCache holds one token, and fetches the next for all callers at once.
type tokenCache struct {
	source func(context.Context) (string, error)

	mu     sync.Mutex
	latest *fetch // nil before the first, and once its token is rejected
}

// A fetch is one call of the token function. It also stands for the token that
// it gave, since two calls may give the same text.
type fetch struct {
	cancel context.CancelFunc
	done   chan struct{} // closed once value or err is set
	value  string
	err    error

	// Those who began to wait before anyone gave up keep the fetch going. Later
	// callers do not, or a stream of them would keep a hung fetch for ever.
	keepers   int
	doubted   bool // a keeper has left
	abandoned bool // all of them have
}

// fetchingKey marks the context of a cache's token function.
type fetchingKey struct{ cache *tokenCache }

// reject drops token, unless a newer one has taken its place.
func (c *tokenCache) reject(token *fetch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == token {
		c.latest = nil
	}
}

// get returns the current token, which it may have to wait for.
func (c *tokenCache) get(ctx context.Context, after401 bool) (*fetch, error) {
	if ctx.Value(fetchingKey{c}) != nil {
		return nil, errors.New("pipeline: the token function sends through its own Bearer step; give it another client")
	}
	for ctx.Err() == nil {
		f, keeps := c.join(after401)
		select {
		case <-f.done:
		case <-ctx.Done():
		}
		token, err := c.leave(f, keeps)
		if token != nil || err != nil {
			return token, err
		}
	}
	return nil, context.Cause(ctx)
}

// join returns the fetch to wait for, and whether the caller is one of its keepers.
func (c *tokenCache) join(after401 bool) (f *fetch, keeps bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A 401 that comes late shares the refresh that the first one began, even if that failed.
	f = c.latest
	if f == nil || f.err != nil && (f.abandoned || !after401) {
		ctx, cancel := context.WithCancel(context.WithValue(context.Background(), fetchingKey{c}, true))
		f = &fetch{cancel: cancel, done: make(chan struct{})}
		c.latest = f
		go c.run(ctx, f)
	}
	if !f.doubted {
		f.keepers++
	}
	return f, !f.doubted
}

// leave returns f's result. It has none if it is not over, or failed for being abandoned.
func (c *tokenCache) leave(f *fetch, keeps bool) (*fetch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case f.value != "":
		return f, nil
	case f.err != nil && !f.abandoned:
		return nil, f.err
	case keeps:
		f.keepers--
		f.doubted, f.abandoned = true, f.keepers == 0
		if f.abandoned {
			f.cancel()
		}
	}
	return nil, nil
}

// run has a goroutine of its own, so that no one caller's leaving fails the rest.
func (c *tokenCache) run(ctx context.Context, f *fetch) {
	value, err := "", errors.New("the token function did not return")
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the token function panicked: %v", p)
		}
		f.cancel()
		c.mu.Lock()
		defer c.mu.Unlock()
		if err != nil {
			f.err = &TokenError{err}
		} else {
			f.value = value
		}
		close(f.done)
	}()
	value, err = c.source(ctx)
	if err == nil {
		value, err = cleanToken(value)
	}
}

// cleanToken forgives what surrounds a token that was read from a file. It
// refuses one that no request could carry, which would never earn a 401.
func cleanToken(token string) (string, error) {
	token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff"))
	if token == "" {
		return "", errors.New("the token is empty")
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("the token holds a space, a control character or non-ASCII text")
	}
	return token, nil
}
