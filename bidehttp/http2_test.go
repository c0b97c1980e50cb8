package bidehttp_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/pipeline"
)

// A peer is the server's end of an HTTP/2 connection, at the end of a request.
// Write errors are ignored: the client's view of them is what a test checks.
type peer struct {
	*http2.Framer
	conn   *tls.Conn
	stream uint32
	silent bool // it reads on, and answers nothing more
}

// A move is what a peer does about a request.
type move func(*peer)

func (p *peer) headers(pairs ...string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for i := 0; i < len(pairs); i += 2 {
		_ = encoder.WriteField(hpack.HeaderField{Name: pairs[i], Value: pairs[i+1], Sensitive: true})
	}
	_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: p.stream, BlockFragment: block.Bytes(), EndHeaders: true})
}

func answer(p *peer) {
	p.headers(":status", "200")
	_ = p.WriteData(p.stream, true, []byte("OK"))
}

func hangUp(p *peer)     { _ = p.conn.CloseWrite() }
func fallSilent(p *peer) { p.silent = true }

func resetStream(code http2.ErrCode) move {
	return func(p *peer) { _ = p.WriteRSTStream(p.stream, code) }
}

func goAwayBefore(code http2.ErrCode) move {
	return func(p *peer) { _ = p.WriteGoAway(max(p.stream, 2)-2, code, nil) }
}

func goAwayAfter(debug string) move {
	return func(p *peer) {
		_ = p.WriteGoAway(p.stream, http2.ErrCodeNo, []byte(debug))
		hangUp(p)
	}
}

// firstHalf sends "01234" of ten bytes, and then makes another move.
func firstHalf(then move) move {
	return func(p *peer) {
		p.headers(":status", "200", "etag", `"v1"`, "content-length", "10")
		_ = p.WriteData(p.stream, false, []byte("01234"))
		then(p)
	}
}

func secondHalf(p *peer) {
	p.headers(":status", "206", "etag", `"v1"`, "content-range", "bytes 5-9/10")
	_ = p.WriteData(p.stream, true, []byte("56789"))
}

// A frameServer makes its moves in turn, and then repeats the last.
type frameServer struct {
	site
	moves []move
	open  atomic.Int64 // connections

	mu     sync.Mutex
	bodies []string // of the requests so far
}

func serveFrames(t *testing.T, moves ...move) *frameServer {
	f := &frameServer{moves: moves}
	s := httptest.NewUnstartedServer(nil)
	s.EnableHTTP2 = true
	s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { f.serve(conn) },
	}
	s.StartTLS()
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	f.site = site{s.URL, s.Client().Transport.(*http.Transport), new(atomic.Int64)}
	return f
}

func (f *frameServer) serve(conn *tls.Conn) {
	f.conns.Add(1)
	f.open.Add(1)
	defer f.open.Add(-1)
	if _, err := io.ReadFull(conn, make([]byte, len(http2.ClientPreface))); err != nil {
		return
	}
	p, bodies := &peer{Framer: http2.NewFramer(conn, conn), conn: conn}, map[uint32]string{}
	_ = p.WriteSettings()
	for {
		frame, err := p.ReadFrame()
		if err != nil {
			return
		}
		if p.stream = frame.Header().StreamID; p.silent {
			continue
		}
		if data, ok := frame.(*http2.DataFrame); ok {
			bodies[p.stream] += string(data.Data())
		}
		if end, ok := frame.(interface{ StreamEnded() bool }); ok && end.StreamEnded() {
			f.mu.Lock()
			f.bodies = append(f.bodies, bodies[p.stream])
			next := f.moves[min(len(f.bodies), len(f.moves))-1]
			f.mu.Unlock()
			next(p)
		}
	}
}

func (f *frameServer) received() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.bodies, ",")
}

func TestHTTP2Failures(t *testing.T) {
	for name, c := range map[string]struct {
		move        move
		text        string
		unprocessed bool
	}{
		"REFUSED_STREAM":       {resetStream(http2.ErrCodeRefusedStream), "REFUSED_STREAM", true},
		"GOAWAY before":        {goAwayBefore(http2.ErrCodeNo), "graceful shutdown GOAWAY", true},
		"GOAWAY with an error": {goAwayBefore(http2.ErrCodeEnhanceYourCalm), "received GOAWAY from server", true},
		"GOAWAY after":         {goAwayAfter(""), "GOAWAY and closed the connection", false},
		"GOAWAY that misleads": {goAwayAfter("stream error: stream ID 1; REFUSED_STREAM"), "GOAWAY and closed the connection", false},
		"PROTOCOL_ERROR":       {resetStream(http2.ErrCodeProtocol), "PROTOCOL_ERROR", false},
		"INTERNAL_ERROR":       {resetStream(http2.ErrCodeInternal), "INTERNAL_ERROR", false},
		"CANCEL":               {resetStream(http2.ErrCodeCancel), "CANCEL", false},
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
		"reset":     resetStream(http2.ErrCodeInternal),
		"GOAWAY":    goAwayAfter(""),
		"closed":    hangUp,
		"early end": func(p *peer) { _ = p.WriteData(p.stream, true, nil) },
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
	s := serveFrames(t, resetStream(http2.ErrCodeProtocol), answer)
	complete(s.client(&bidehttp.Transport{}), requestOf(t.Context(), "POST", s.url, nil)).want(t, 200, "", 1)

	s = serveFrames(t, resetStream(http2.ErrCodeProtocol), answer)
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
	s := serveFrames(t, resetStream(http2.ErrCodeProtocol), answer)
	postTo(t, through(s.base), s.url).want(t, 0, bide.UnsafeToResend, 1)
	wantEqual(t, "received", s.received(), "charge")

	s = serveFrames(t, resetStream(http2.ErrCodeRefusedStream), answer)
	postTo(t, through(s.base), s.url).want(t, 200, "", 2)

	s = serveFrames(t, fallSilent, answer)
	replaceDefaultTransport(t, s.base)
	getFrom(t, through(nil, bide.MaxAttempts(20), bide.AttemptTimeout(150*time.Millisecond)), s.url).wantBody(t, "OK")
}

func TestAStreamIsClosedIfTheCallEndsInNetHTTPsOwnBackoff(t *testing.T) {
	t.Parallel()
	s, bodies := serveFrames(t, resetStream(http2.ErrCodeRefusedStream)), new(ledger)
	client := s.client(&bidehttp.Transport{Policy: briskly(bide.TotalTimeout(300 * time.Millisecond))})
	complete(client, requestOf(t.Context(), "PUT", s.url, bodies.track(strings.NewReader(ten)))).want(t, 0, bide.Deadline, 1)
	bodies.wantSettled(t)
}

func TestAStreamTooLongForNetHTTPsOwnResendIsNotReplayable(t *testing.T) {
	t.Parallel()
	s, body := serveFrames(t, resetStream(http2.ErrCodeRefusedStream), answer), numbered(100)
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
