// Package dialect reads what a reply says about retrying, by one table of what
// services are known to send in a status, a body or a stream. Its functions are pure,
// and take time and memory in proportion to their input.
package dialect

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// A Meaning is a set of things that a reply shows.
type Meaning uint8

// The things that a reply can show.
const (
	Retry    Meaning = 1 << iota // another attempt may succeed
	Throttle                     // the client is going too fast
	NotRun                       // the server did not run the request
	Unusable                     // the credential is no good, and another may be

	// noAnswer is a model's failure before it wrote anything. For a prompt that is as
	// good as NotRun, and for any other request it proves nothing.
	noAnswer

	Refused = Retry | Throttle | NotRun
)

// InStream is the Status of an error that a model API sends inside a 200.
const InStream = -1

// MaxBody is the most that is read of an error's body. It covers any error message, and is
// cheaper to read than a new connection is to open.
const MaxBody = 64 << 10

// A Reply is a response, or the error inside one, and what the client knows of it.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte // nil if it was not read

	To          Kind // of the request
	Hinted      bool // it names a wait
	KeyedResend bool // it answers a resend of a request with an idempotency key

	// WaitIn, if set, reads the wait in headers that the body quotes.
	WaitIn func(http.Header) (time.Duration, bool)
}

// A Reading is what the table makes of a reply. The zero Reading says nothing.
type Reading struct {
	Means Meaning
	// Wait is the longest that the body asks for, if HasWait is true.
	Wait    time.Duration
	HasWait bool
	// Final, if set, says why no retry will help.
	Final string
}

// Shows reports whether r means any of m.
func (r Reading) Shows(m Meaning) bool { return r.Means&m != 0 }

// A row fits a reply that has one of its statuses and passes its tests.
type row struct {
	on   []int
	head func(Reply) bool // nil passes
	body test             // nil passes

	means Meaning
	waits func(document) []time.Duration
	final string // makes this row the only one that counts
}

func (w *row) readsBody() bool { return w.body != nil || w.waits != nil }

// Read looks r up in the table.
func Read(r Reply) Reading {
	return read(r, func(w *row, r Reply) bool { return slices.Contains(w.on, r.Status) && (w.head == nil || w.head(r)) })
}

// ReadBody looks up a body of which nothing else is known.
func ReadBody(body []byte) Reading {
	return read(Reply{Body: body}, func(w *row, _ Reply) bool { return w.head == nil && w.readsBody() })
}

func read(reply Reply, headFits func(*row, Reply) bool) (r Reading) {
	d := document{Reply: reply, roots: parse(reply.Body)}
	for i := range table {
		w := &table[i]
		if !headFits(w, d.Reply) || w.body != nil && !w.body(d) {
			continue
		}
		if w.final != "" {
			return Reading{Means: w.means, Final: w.final}
		}
		r.Means |= w.means
		if w.waits != nil {
			for _, wait := range w.waits(d) {
				r.Wait, r.HasWait = max(r.Wait, wait), true
				d.wait, d.Hinted = r.Wait, true
			}
		}
	}
	if r.Shows(noAnswer) && reply.To == Prompt {
		r.Means |= NotRun
	}
	r.Means &^= noAnswer
	return r
}

// WantsBody reports whether the body of resp could change its Reading.
func WantsBody(resp *http.Response) bool {
	kind := wire.MediaType(resp.Header)
	readable := kind == "" || strings.Contains(kind, "json") || strings.HasSuffix(kind, "/xml")
	return readable && slices.ContainsFunc(table, func(w row) bool { return w.readsBody() && slices.Contains(w.on, resp.StatusCode) })
}
