package bidehttp

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
)

// Some of net/http's errors have no type and flatten their cause, so that only
// their text tells them apart. Tests against the real transport pin each one.
var (
	// The server has said that it did not process the request, or no stream was opened.
	unprocessedTexts = []string{
		"REFUSED_STREAM",
		"graceful shutdown GOAWAY",
		"Transport received GOAWAY from server",
		"http2: client conn not usable",
		"http2: client conn could not be established",
	}
	transientTexts = []string{
		"GOAWAY",
		"stream error: stream ID",
		"http2: client connection lost",
		"http2: client connection force closed",
		"http2: client conn is closed",
		"server closed idle connection",
		"transport connection broken: unexpected EOF",
	}
)

// transient reports whether err is known to pass. What is not known is final.
func transient(err error) bool {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound && (dns.IsTemporary || dns.IsTimeout)
	}
	is := func(target error) bool { return errors.Is(err, target) }
	return isTimeout(err) || is(io.EOF) || is(io.ErrUnexpectedEOF) || is(io.ErrClosedPipe) || is(net.ErrClosed) ||
		slices.ContainsFunc(transientErrnos, is) || unprocessed(err) || mentions(err, transientTexts)
}

// unprocessed reports whether err is HTTP/2's proof that the request did not run.
func unprocessed(err error) bool {
	if err == nil {
		return false
	}
	// A GOAWAY that covers the stream quotes the server's own text, which proves nothing.
	return mentions(err, unprocessedTexts) && !mentions(err, []string{"GOAWAY and closed the connection"})
}

func isTimeout(err error) bool {
	e, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	return ok && e.Timeout()
}

// mentions looks at the innermost error only, since a wrapper may quote the URL.
func mentions(err error, texts []string) bool {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		err = inner
	}
	return err != nil && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
}
