package bidehttp_test

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// The frame types, flags and error codes of RFC 9113 that the tests use.
const (
	frameData     = 0
	frameHeaders  = 1
	frameReset    = 3
	frameSettings = 4
	frameGoAway   = 7

	endStream  = 1
	endHeaders = 4

	codeNo              = 0
	codeProtocol        = 1
	codeInternal        = 2
	codeRefusedStream   = 7
	codeCancel          = 8
	codeEnhanceYourCalm = 11
)

// A peer is the server's end of an HTTP/2 connection, at the end of a request.
// Write errors are ignored: the client's view of them is what a test checks.
type peer struct {
	conn   *tls.Conn
	stream uint32
	silent bool // it reads on, and answers nothing more
}

// A move is what a peer does about a request.
type move func(*peer)

func (p *peer) write(kind, flags byte, stream uint32, payload []byte) {
	frame := binary.BigEndian.AppendUint32(nil, uint32(len(payload)))[1:]
	frame = binary.BigEndian.AppendUint32(append(frame, kind, flags), stream)
	_, _ = p.conn.Write(append(frame, payload...))
}

// read takes the next frame, and notes its stream.
func (p *peer) read() (kind, flags byte, payload []byte, err error) {
	var head [9]byte
	if _, err := io.ReadFull(p.conn, head[:]); err != nil {
		return 0, 0, nil, err
	}
	p.stream = binary.BigEndian.Uint32(head[5:])
	payload = make([]byte, binary.BigEndian.Uint32(head[:])>>8)
	_, err = io.ReadFull(p.conn, payload)
	return head[3], head[4], payload, err
}

// headers sends short names and values as HPACK's literals without indexing.
func (p *peer) headers(pairs ...string) {
	var block []byte
	for i, text := range pairs {
		if i%2 == 0 {
			block = append(block, 0)
		}
		block = append(block, byte(len(text)))
		block = append(block, text...)
	}
	p.write(frameHeaders, endHeaders, p.stream, block)
}

func (p *peer) data(flags byte, text string) { p.write(frameData, flags, p.stream, []byte(text)) }

func (p *peer) goAway(last, code uint32, debug string) {
	payload := binary.BigEndian.AppendUint32(nil, last)
	payload = binary.BigEndian.AppendUint32(payload, code)
	p.write(frameGoAway, 0, 0, append(payload, debug...))
}

func answer(p *peer) {
	p.headers(":status", "200")
	p.data(endStream, "OK")
}

func hangUp(p *peer)     { _ = p.conn.CloseWrite() }
func fallSilent(p *peer) { p.silent = true }

func resetStream(code uint32) move {
	return func(p *peer) { p.write(frameReset, 0, p.stream, binary.BigEndian.AppendUint32(nil, code)) }
}

func goAwayBefore(code uint32) move {
	return func(p *peer) { p.goAway(max(p.stream, 2)-2, code, "") }
}

func goAwayAfter(debug string) move {
	return func(p *peer) {
		p.goAway(p.stream, codeNo, debug)
		hangUp(p)
	}
}

// firstHalf sends "01234" of ten bytes, and then makes another move.
func firstHalf(then move) move {
	return func(p *peer) {
		p.headers(":status", "200", "etag", `"v1"`, "content-length", "10")
		p.data(0, "01234")
		then(p)
	}
}

func secondHalf(p *peer) {
	p.headers(":status", "206", "etag", `"v1"`, "content-range", "bytes 5-9/10")
	p.data(endStream, "56789")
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
	if _, err := io.ReadFull(conn, make([]byte, len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))); err != nil {
		return
	}
	p, bodies := &peer{conn: conn}, map[uint32]string{}
	p.write(frameSettings, 0, 0, nil)
	for {
		kind, flags, payload, err := p.read()
		if err != nil {
			return
		}
		if p.silent {
			continue
		}
		if kind == frameData {
			bodies[p.stream] += string(payload)
		}
		if (kind == frameData || kind == frameHeaders) && flags&endStream != 0 {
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
