package recipes_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

func newOAuth(tokens oauth2.TokenSource) *http.Client {
	client := &http.Client{Transport: &bidehttp.Transport{Base: &oauth2.Transport{Source: tokens}}}
	return client
}

func fetch(ctx context.Context, client *http.Client, method, url string) error {
	resp, err := client.Do(must(http.NewRequestWithContext(ctx, method, url, http.NoBody)))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return errorOf(io.ReadAll(resp.Body))
}

func oauthOperations() []operation {
	errors := []apiError{
		{"invalid_request", final, reply(400, "", "WWW-Authenticate", `Bearer error="invalid_request"`)},
		{"invalid_token", final, reply(401, "", "WWW-Authenticate", `Bearer error="invalid_token"`)},
		{"insufficient_scope", final, reply(403, "", "WWW-Authenticate", `Bearer error="insufficient_scope"`)},
		{"429", refused, reply(429, "", "Retry-After", "1")},
		{"500", failed, reply(500, "")},
		{"503", failed, reply(503, "")},
	}
	type api struct {
		client *http.Client
		url    string
	}
	// oauth2's client writes to its token, so each needs its own.
	tokens := func() oauth2.TokenSource { return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}) }
	s := sdk[api]{
		own:  func(url string) api { return api{oauth2.NewClient(context.Background(), tokens()), url} },
		ours: func(url string) api { return api{newOAuth(tokens()), url} },
	}
	return []operation{
		s.operation("oauth2: GET", reads, ok(`{}`), errors, func(ctx context.Context, a api) error { return fetch(ctx, a.client, http.MethodGet, a.url) }),
		s.operation("oauth2: POST", writes, ok(`{}`), errors, func(ctx context.Context, a api) error { return fetch(ctx, a.client, http.MethodPost, a.url) }),
	}
}

// datedTokens are their own times of expiry.
type datedTokens struct{}

func (datedTokens) Token() (*oauth2.Token, error) {
	expiry := time.Now().Add(credentialLife)
	return &oauth2.Token{AccessToken: expiry.Format(time.RFC3339), Expiry: expiry}, nil
}

func TestOAuthTakesItsTokenAfterTheWait(t *testing.T) {
	fresh := func(r *http.Request) bool {
		expiry, err := time.Parse(time.RFC3339, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		return err == nil && time.Now().Before(expiry)
	}
	checkLongQueue(t, ok(`{}`), fresh, func(server *bidetest.MemoryServer) func(context.Context) error {
		client := newOAuth(oauth2.ReuseTokenSource(nil, datedTokens{}))
		transport := client.Transport.(*bidehttp.Transport)
		transport.Base.(*oauth2.Transport).Base = server.Transport
		transport.Policy = must(bide.NewPolicy(bide.MaxWait(time.Hour)))
		return func(ctx context.Context) error { return fetch(ctx, client, http.MethodGet, server.URL) }
	})
}
