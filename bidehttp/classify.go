package bidehttp

import (
	"net/http"
	"time"

	"github.com/bide-go/bide/hint"
	"github.com/bide-go/bide/internal/dialect"
)

// A reading is what a response says about retrying.
type reading struct {
	hint     time.Duration
	hasHint  bool
	passing  bool   // another attempt may succeed
	throttle bool   // refused for going too fast
	notRun   bool   // the server did not run the request
	unusable bool   // the credential is no good
	final    string // why no wait will help; empty if one may
}

// classify reads a reply, given the wait in its headers and the advice of the
// caller's own body reader. A header's wait wins over the body's.
func classify(reply dialect.Reply, wait time.Duration, own hint.Advice) reading {
	inHeader := reply.Hinted
	if own != (hint.Advice{}) {
		reply.Body, reply.Hinted = nil, inHeader || own.HasWait
	}
	reply.WaitIn = func(h http.Header) (time.Duration, bool) {
		return hint.Wait(&http.Response{StatusCode: http.StatusTooManyRequests, Header: h}, time.Now())
	}
	found := dialect.Read(reply)
	switch {
	case own.Final:
		return reading{final: "the body says that no wait will help"}
	case found.Final != "":
		reply.Hinted, wait = false, 0
	case own.Throttle:
		found.Means |= dialect.Refused
	}
	if !inHeader {
		if wait = found.Wait; own.HasWait {
			wait = max(own.Wait, 0)
		}
	}
	return reading{
		hint: wait, hasHint: reply.Hinted || found.HasWait,
		passing:  found.Means&dialect.Retry != 0,
		throttle: found.Means&dialect.Throttle != 0,
		notRun:   found.Means&dialect.NotRun != 0,
		unusable: found.Means&dialect.Unusable != 0,
		final:    found.Final,
	}
}
