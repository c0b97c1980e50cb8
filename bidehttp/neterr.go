package bidehttp

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/wire"
)

// Some of net/http's errors have no type or flatten their cause, so that only
// their text tells them apart. Tests pin each one to the real transport or its source.
var (
	// unprocessed is HTTP/2's proof that a request did not run: the server has said
	// so, or no stream was opened.
	unprocessed = startsWith(
		`stream error: stream ID \d+; REFUSED_STREAM`,
		`http2: Transport received Server's graceful shutdown GOAWAY`,
		`http2: Transport received GOAWAY from server`,
		`http2: client conn not usable`,
		`http2: client conn could not be established`,
	)
	transientText = startsWith(
		`stream error: stream ID `,
		`http2: server sent GOAWAY and closed the connection`,
		`http2: client connection lost`,
		`http2: client connection force closed`,
		`http2: client conn is closed`,
		`http: server closed idle connection`,
		`net/http: cannot rewind body after connection loss`,
		// Of a proxy's answer to CONNECT, net/http keeps only the reason phrase.
		`(?i:Bad Gateway|Service (Temporarily )?Unavailable|Gateway Time-?out)$`,
		// The TLS alert for a fault in the server, and the ways in which a damaged record shows.
		`tls: (internal error|bad record MAC|unexpected message|record overflow)$`,
		`tls: (received record with version|oversized record received) `,
		// HTTP/1 parses the part of a line that came before a cut, and drops the EOF.
		`malformed HTTP response "(H|HT|HTT|HTTP|HTTP/[\d.]*)"`,
		`malformed HTTP status code "\d{0,2}(\\r)?"`,
		`malformed MIME header: missing colon: "([\w-]+|\\r)"`,
		`malformed MIME header line: ".*\\r"$`,
	)
)

// errConnUnusable is what net/http met if it took a second connection for a
// request that it had no way to resend.
var errConnUnusable = errors.New("http2: client conn not usable")

// cannotRetry is put before an HTTP/2 error that net/http lacked GetBody to retry.
const cannotRetry = "http2: Transport: cannot retry err ["

// transient reports whether err is known to pass. What is not known is final.
func transient(err error) bool {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound && (dns.IsTemporary || dns.IsTimeout)
	}
	if proxy, ok := errors.AsType[*wire.ProxyError](err); ok {
		return proxy.Status >= http.StatusBadGateway && proxy.Status <= http.StatusGatewayTimeout
	}
	is := func(target error) bool { return errors.Is(err, target) }
	// When HTTP/1 cancels a request just as its reply comes, it can close a connection that
	// another has taken, and give that one the cause.
	return is(loop.ErrLost) || isTimeout(err) || is(io.EOF) || is(io.ErrUnexpectedEOF) || is(io.ErrClosedPipe) || is(net.ErrClosed) ||
		slices.ContainsFunc(transientErrnos, is) || unprocessed(err) || transientText(err)
}

// unreachable reports whether err is a lasting fault of one host, which another may not have.
func unreachable(err error) bool {
	_, name := errors.AsType[*net.DNSError](err)
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	return name || certificate || plain
}

func isTimeout(err error) bool {
	e, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	return ok && e.Timeout()
}

// startsWith returns a test of an error's text. It looks only at the start of the
// innermost error, because the rest may quote a URL or whatever a server sent.
func startsWith(patterns ...string) func(error) bool {
	pattern := sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")")
	})
	return func(err error) bool {
		return err != nil && pattern().MatchString(strings.TrimPrefix(innermost(err).Error(), cannotRetry))
	}
}

// innermost follows the first of several wrapped errors, which in a bide.Error
// is the last attempt's.
func innermost(err error) error {
	for {
		inner := errors.Unwrap(err)
		if e, ok := err.(interface{ Unwrap() []error }); ok && len(e.Unwrap()) > 0 {
			inner = e.Unwrap()[0]
		}
		if inner == nil {
			return err
		}
		err = inner
	}
}
