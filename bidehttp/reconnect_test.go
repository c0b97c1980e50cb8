package bidehttp_test

import (
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
)

// A sickEdge answers 502 on each connection that has asked for /sicken, once so many have.
type sickEdge struct {
	sick    sync.Map
	arrived sync.WaitGroup
}

func (e *sickEdge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/sicken" {
		e.sick.Store(r.RemoteAddr, true)
		e.arrived.Done()
		e.arrived.Wait()
	} else if _, sick := e.sick.Load(r.RemoteAddr); sick {
		w.WriteHeader(http.StatusBadGateway)
	}
}

func TestSomeRetryOfAServerErrorUsesANewConnection(t *testing.T) {
	onSockets(t, func(t *testing.T, start network) {
		for _, c := range []struct {
			conns   int
			wrapped bool
			policy  *bide.Policy
		}{{1, false, nil}, {1, true, nil}, {5, false, nil}, {5, false, briskly(bide.Hedge(time.Hour))}} {
			edge := new(sickEdge)
			s := start(t, edge)
			s.base.MaxIdleConnsPerHost = c.conns
			transport := &bidehttp.Transport{Policy: c.policy}
			if c.wrapped {
				transport.Base = baseFunc(s.base.RoundTrip)
			}
			client := s.client(transport)
			edge.arrived.Add(c.conns)
			var calls sync.WaitGroup
			for range c.conns {
				calls.Go(func() { getFrom(t, client, s.url+"/sicken") })
			}
			calls.Wait()
			getFrom(t, client, s.url).want(t, 200, "", 3)
			if c.conns == 1 {
				getFrom(t, client, s.url).want(t, 200, "", 1)
			}
		}
	})
}

func TestAnUnknownHostIsRetriedOnlyIfItHasJustAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, known := inMemory(t, http.HandlerFunc(sayOK)), false
		client := s.client(&bidehttp.Transport{Base: baseFunc(func(req *http.Request) (*http.Response, error) {
			if !known {
				return nil, &net.DNSError{Err: "no such host", IsNotFound: true}
			}
			return s.base.RoundTrip(req)
		})})
		getFrom(t, client, s.url).want(t, 0, bide.NotRetryable, 1)
		known = true
		getFrom(t, client, s.url).want(t, 200, "", 1)
		known = false
		getFrom(t, client, s.url).want(t, 0, bide.AttemptsSpent, 3)
		getFrom(t, client, "http://other.test").want(t, 0, bide.NotRetryable, 1)
		time.Sleep(time.Hour)
		getFrom(t, client, s.url).want(t, 0, bide.NotRetryable, 1)
	})
}
