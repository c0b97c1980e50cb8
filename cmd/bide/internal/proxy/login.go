package proxy

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// renewalGap keeps a credential that is always rejected from being renewed for every request.
const renewalGap = 2 * time.Second

// Credentials are headers, by the prefix of the URLs that they are for. A prefix has no
// scheme and no slash at its end, and the empty one is for every URL.
type Credentials map[string]http.Header

// find returns the headers for the longest prefix of req's URL.
func (c Credentials) find(req *http.Request) http.Header {
	prefix := req.URL.Host + req.URL.Path
	for c[prefix] == nil && prefix != "" {
		prefix = prefix[:max(strings.LastIndexByte(prefix, '/'), 0)]
	}
	return c[prefix]
}

// A Login is a credential that a program gives, and gives anew when the upstream has
// rejected it. It is safe for concurrent use.
type Login struct {
	ask   func(rejection *http.Response) (Credentials, error)
	first string // stands for the login in the cache, however often it is renewed

	mu        sync.Mutex
	current   Credentials
	version   int
	renewedAt time.Time
}

// NewLogin calls ask for the first credentials, with no rejection. A later call may not
// read the rejection's body.
func NewLogin(ask func(rejection *http.Response) (Credentials, error)) (*Login, error) {
	first, err := ask(nil)
	if err != nil {
		return nil, err
	}
	return &Login{ask: ask, first: fmt.Sprint(first), current: first}, nil
}

// sign returns req with the headers that it lacks, and the version of those.
func (l *Login) sign(req *http.Request) (*http.Request, int) {
	l.mu.Lock()
	headers, version := l.current.find(req), l.version
	l.mu.Unlock()

	signed := req.Clone(req.Context())
	for name, values := range headers {
		if len(signed.Header[name]) == 0 {
			signed.Header[name] = values
		}
	}
	return signed, version
}

// renew asks for new credentials, unless the rejected version is replaced already.
func (l *Login) renew(version int, rejection *http.Response) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if version != l.version || time.Since(l.renewedAt) < renewalGap {
		return nil
	}
	next, err := l.ask(rejection)
	l.renewedAt = time.Now()
	if err != nil {
		return err
	}
	l.current = maps.Clone(l.current)
	maps.Copy(l.current, next)
	l.version++
	return nil
}

// A signer adds a Login to each attempt, after its wait. If the upstream rejects that,
// it sends the request once more with a new one.
type signer struct {
	login *Login
	next  http.RoundTripper
	log   *Log
}

func (s signer) RoundTrip(req *http.Request) (*http.Response, error) {
	signed, version := s.login.sign(req)
	resp, err := s.next.RoundTrip(signed)
	if err != nil || !rejects(resp) || req.Header.Get("Authorization") != "" {
		return resp, err
	}
	if err := s.login.renew(version, resp); err != nil {
		s.log.Warnings.Print("the credential could not be renewed: ", err)
	}
	again, _ := s.login.sign(req)
	if maps.EqualFunc(again.Header, signed.Header, slices.Equal) {
		return resp, nil
	}
	ok := rewind(again)
	if !ok {
		return resp, nil
	}
	resp.Body.Close()
	return s.next.RoundTrip(again)
}

// rejects reports whether resp may be the answer to a bad credential.
func rejects(resp *http.Response) bool {
	return resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden
}

// rewind gives req a new body, and reports whether it can be sent again.
func rewind(req *http.Request) bool {
	if req.Body == nil || req.Body == http.NoBody {
		return true
	}
	if req.GetBody == nil {
		return false
	}
	var err error
	req.Body, err = req.GetBody()
	return err == nil
}
