package bidehttp_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/pipeline"
)

func TestHTTP2Failures(t *testing.T) {
	for name, c := range map[string]struct {
		move        move
		text        string
		unprocessed bool
	}{
		"REFUSED_STREAM":       {resetStream(codeRefusedStream), "REFUSED_STREAM", true},
		"GOAWAY before":        {goAwayBefore(codeNo), "graceful shutdown GOAWAY", true},
		"GOAWAY with an error": {goAwayBefore(codeEnhanceYourCalm), "received GOAWAY from server", true},
		"GOAWAY after":         {goAwayAfter(""), "GOAWAY and closed the connection", false},
		"GOAWAY that misleads": {goAwayAfter("stream error: stream ID 1; REFUSED_STREAM"), "GOAWAY and closed the connection", false},
		"PROTOCOL_ERROR":       {resetStream(codeProtocol), "PROTOCOL_ERROR", false},
		"INTERNAL_ERROR":       {resetStream(codeInternal), "INTERNAL_ERROR", false},
		"CANCEL":               {resetStream(codeCancel), "CANCEL", false},
		"closed":               {hangUp, "unexpected EOF", false},
	} {
		for kind, body := range map[string]func() io.Reader{
			"bytes":  func() io.Reader { return strings.NewReader("charge") },
			"stream": func() io.Reader { return io.MultiReader(strings.NewReader("charge")) },
		} {
			t.Run(name+"/POST of "+kind, func(t *testing.T) {
				t.Parallel()
				s, j := serveFrames(t, c.move, answer), new(journal)
				got := complete(s.client(&bidehttp.Transport{Policy: briskly(j.option())}), requestOf(t.Context(), "POST", s.url, body()))
				j.wantError(t, c.text)
				if c.unprocessed {
					got.want(t, 200, "", 2)
					wantEqual(t, "received", s.received(), "charge,charge")
				} else {
					got.want(t, 0, bide.UnsafeToResend, 1)
					wantEqual(t, "received", s.received(), "charge")
				}
			})
			t.Run(name+"/PUT of "+kind, func(t *testing.T) {
				t.Parallel()
				s, bodies := serveFrames(t, c.move, answer), new(ledger)
				req := requestOf(t.Context(), "PUT", s.url, body())
				req.Body = bodies.track(req.Body)
				complete(s.client(&bidehttp.Transport{}), req).wantBody(t, "OK")
				wantEqual(t, "received", s.received(), "charge,charge")
				bodies.wantSettled(t)
			})
		}
	}
}

func TestAnHTTP2BodyIsResumedHoweverItIsCut(t *testing.T) {
	for name, cut := range map[string]move{
		"reset":     resetStream(codeInternal),
		"GOAWAY":    goAwayAfter(""),
		"closed":    hangUp,
		"early end": func(p *peer) { p.data(endStream, "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serveFrames(t, firstHalf(cut), secondHalf)
			getFrom(t, s.client(&bidehttp.Transport{}), s.url).wantBody(t, "0123456789")
		})
	}
}

// net/http closes the body when it finds the connection unusable, and goes on to
// another connection, or to dial one, all the same.
func TestAPostIsResentWhenItsConnectionGoesAwayBeforeItIsWritten(t *testing.T) {
	t.Parallel()
	for _, spare := range []bool{false, true} {
		peers := make(chan *peer, 1)
		s := serveFrames(t, func(p *peer) { answer(p); peers <- p }, answer)
		client := s.client(&bidehttp.Transport{})
		getFrom(t, client, s.url).wantBody(t, "OK")

		var once sync.Once
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
			once.Do(func() {
				hangUp(<-peers)
				soon(t, "the client hangs up too", func() bool { return s.open.Load() == 0 })
				if spare {
					getFrom(t, client, s.url).wantBody(t, "OK")
				}
			})
		}})
		bodies := new(ledger)
		complete(client, requestOf(ctx, "POST", s.url, bodies.track(strings.NewReader("charge")))).wantBody(t, "OK")
		wantEqual(t, "received", strings.TrimLeft(s.received(), ","), "charge")
		bodies.wantSettled(t)
	}
}

// The docs state this limit. If net/http stops resending, they can drop it.
func TestNetHTTPResendsAfterAProtocolErrorWhereWeCannotStopIt(t *testing.T) {
	t.Parallel()
	s := serveFrames(t, resetStream(codeProtocol), answer)
	complete(s.client(&bidehttp.Transport{}), requestOf(t.Context(), "POST", s.url, nil)).want(t, 200, "", 1)

	s = serveFrames(t, resetStream(codeProtocol), answer)
	postTo(t, s.client(&bidehttp.Transport{Base: baseFunc(s.base.RoundTrip)}), s.url).want(t, 200, "", 1)
	wantEqual(t, "received", s.received(), "charge,charge")
}

func TestAPipelineManagesTheTransportBeneathItsSteps(t *testing.T) {
	through := func(base http.RoundTripper, options ...bide.Option) *http.Client {
		p, err := pipeline.NewStaged(base, pipeline.Retry(&bidehttp.Transport{Policy: briskly(options...)}))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(p.CloseIdleConnections)
		return &http.Client{Transport: p}
	}
	s := serveFrames(t, resetStream(codeProtocol), answer)
	postTo(t, through(s.base), s.url).want(t, 0, bide.UnsafeToResend, 1)
	wantEqual(t, "received", s.received(), "charge")

	s = serveFrames(t, resetStream(codeRefusedStream), answer)
	postTo(t, through(s.base), s.url).want(t, 200, "", 2)

	s = serveFrames(t, fallSilent, answer)
	replaceDefaultTransport(t, s.base)
	getFrom(t, through(nil, bide.MaxAttempts(20), bide.AttemptTimeout(150*time.Millisecond)), s.url).wantBody(t, "OK")
}

func TestAStreamIsClosedIfTheCallEndsInNetHTTPsOwnBackoff(t *testing.T) {
	t.Parallel()
	s, bodies := serveFrames(t, resetStream(codeRefusedStream)), new(ledger)
	client := s.client(&bidehttp.Transport{Policy: briskly(bide.TotalTimeout(300 * time.Millisecond))})
	complete(client, requestOf(t.Context(), "PUT", s.url, bodies.track(strings.NewReader(ten)))).want(t, 0, bide.Deadline, 1)
	bodies.wantSettled(t)
}

func TestAStreamTooLongForNetHTTPsOwnResendIsNotReplayable(t *testing.T) {
	t.Parallel()
	s, body := serveFrames(t, resetStream(codeRefusedStream), answer), numbered(100)
	req := requestOf(t.Context(), "PUT", s.url, io.MultiReader(strings.NewReader(body)))
	complete(s.client(&bidehttp.Transport{ReplayBuffer: 10}), req).want(t, 0, bide.BodyNotReplayable, 1)
	wantEqual(t, "received", s.received(), body)
}

func TestPingsFreeACallersOwnBaseFromASilentConnection(t *testing.T) {
	t.Parallel()
	s, j := serveFrames(t, fallSilent, answer), new(journal)
	s.base.HTTP2 = &http.HTTP2Config{SendPingTimeout: 200 * time.Millisecond, PingTimeout: 200 * time.Millisecond}
	getFrom(t, s.client(&bidehttp.Transport{Policy: briskly(bide.MaxAttempts(20), j.option())}), s.url).wantBody(t, "OK")
	j.wantError(t, "http2: client connection lost")
}

func replaceDefaultTransport(t *testing.T, with http.RoundTripper) {
	old := http.DefaultTransport
	http.DefaultTransport = with
	t.Cleanup(func() { http.DefaultTransport = old })
}

// Spare attempts make up for a timeout that a busy machine adds. None of them
// would succeed on the silent connection.
func TestASilentConnectionIsNotUsedAgain(t *testing.T) {
	const patience = 150 * time.Millisecond
	for name, c := range map[string]struct {
		transport *bidehttp.Transport
		moves     []move
		want      string
	}{
		"before the headers": {
			&bidehttp.Transport{Policy: briskly(bide.MaxAttempts(20), bide.AttemptTimeout(patience))},
			[]move{fallSilent, answer}, "OK",
		},
		"in the body": {
			&bidehttp.Transport{Policy: briskly(bide.MaxAttempts(20), bide.TotalTimeout(20*time.Second)), IdleTimeout: patience},
			[]move{firstHalf(fallSilent), secondHalf}, "0123456789",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := serveFrames(t, c.moves...)
			replaceDefaultTransport(t, s.base)
			getFrom(t, &http.Client{Transport: c.transport}, s.url).wantBody(t, c.want)
			soon(t, "every connection is closed", func() bool {
				c.transport.CloseIdleConnections()
				return s.open.Load() == 0
			})
		})
	}
}

func TestATimeoutLeavesOtherStreamsOfItsConnectionAlone(t *testing.T) {
	finish := make(chan struct{})
	s := overHTTP2(t, turns(func(w http.ResponseWriter, _ *http.Request) {
		flushed(w, "slow ")
		<-finish
		flushed(w, "but whole")
	}, staySilent))
	replaceDefaultTransport(t, s.base)
	client := bidehttp.NewClient(nil)
	resp, err := client.Get(s.url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	complete(client, requestOf(ctx, "GET", s.url, nil)).want(t, 0, bide.Deadline, 1)
	close(finish)
	body, err := io.ReadAll(resp.Body)
	result{body: string(body), readErr: err}.wantBody(t, "slow but whole")
}

func TestTheZeroTransportFollowsAReplacedDefaultTransport(t *testing.T) {
	s := overHTTP1(t, http.HandlerFunc(sayOK))
	used := false
	replaceDefaultTransport(t, baseFunc(func(req *http.Request) (*http.Response, error) {
		used = true
		return s.base.RoundTrip(req)
	}))
	getFrom(t, &http.Client{Transport: new(bidehttp.Transport)}, s.url).wantBody(t, "OK")
	wantEqual(t, "used", used, true)
}
