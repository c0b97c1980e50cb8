// Package dialect reads what a reply says about retrying, by one table of what
// services are known to send in a status, a body or a stream. Its functions are pure,
// and take time and memory in proportion to their input.
package dialect

import (
	"net/http"
	"slices"
	"strings"
	"time"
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

// longestPeriod bounds the period of a limit that is taken for a wait. A period is only the
// most that the wait can be, so a long one would end calls that could have got through.
const longestPeriod = time.Minute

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

// A row fits a reply that has one of its statuses and passes its tests.
type row struct {
	source   string
	statuses []int
	head     func(Reply) bool    // nil passes
	body     func(document) bool // nil passes

	means Meaning
	wait  func(document) (time.Duration, bool)
	// period reads a limit's period, which is the wait if nothing else names one.
	period func(document) (time.Duration, bool)
	// final makes this row the only one that counts.
	final string
}

func (w *row) readsBody() bool { return w.body != nil || w.wait != nil || w.period != nil }

// Read looks r up in the table.
func Read(r Reply) Reading {
	fits := func(w *row) bool { return slices.Contains(w.statuses, r.Status) && (w.head == nil || w.head(r)) }
	reading := readBody(parse(r), fits)
	if reading.Final != "" {
		return reading
	}
	r.Hinted = r.Hinted || reading.HasWait
	for i := range table {
		if w := &table[i]; !w.readsBody() && fits(w) {
			reading.Means |= w.means
		}
	}
	if reading.Means&noAnswer != 0 && r.To == Prompt {
		reading.Means |= NotRun
	}
	reading.Means &^= noAnswer
	return reading
}

// ReadBody looks up a body of which nothing else is known.
func ReadBody(body []byte) Reading {
	return readBody(parse(Reply{Body: body}), func(w *row) bool { return w.head == nil })
}

func readBody(doc document, fits func(*row) bool) (r Reading) {
	var period time.Duration
	for i := range table {
		w := &table[i]
		if !w.readsBody() || !fits(w) || w.body != nil && !w.body(doc) {
			continue
		}
		if w.final != "" {
			return Reading{Means: w.means, Final: w.final}
		}
		r.Means |= w.means
		if w.period != nil {
			period, _ = w.period(doc)
		}
		if w.wait == nil {
			continue
		}
		if wait, ok := w.wait(doc); ok {
			r.Wait, r.HasWait = max(r.Wait, wait), true
		}
	}
	if r.Wait == 0 && period > 0 && period <= longestPeriod {
		r.Wait, r.HasWait = period, true
	}
	return r
}

// WantsBody reports whether the body of resp could change its Reading.
func WantsBody(resp *http.Response) bool {
	kind := ContentType(resp.Header)
	readable := kind == "" || strings.Contains(kind, "json") || strings.HasSuffix(kind, "/xml")
	return readable && slices.ContainsFunc(table, func(w row) bool {
		return w.readsBody() && slices.Contains(w.statuses, resp.StatusCode)
	})
}

// ContentType returns the media type in lower case, without its parameters.
func ContentType(h http.Header) string {
	values := h["Content-Type"]
	if len(values) == 0 {
		return ""
	}
	kind, _, _ := strings.Cut(values[0], ";")
	return strings.ToLower(strings.TrimSpace(kind))
}
