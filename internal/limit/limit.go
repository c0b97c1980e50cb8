// Package limit says when a request may go. Each limit is a small type that is given the
// time, and never locks, sleeps or sends. Package admit does the queueing, and makes it cheap
// for a limit to be wrong.
//
// docs/gate.md explains the rules, and numbers.go has their numbers.
package limit

import "strconv"

// A Limit is one belief about a lane, which may hold a request.
type Limit interface {
	// Next says when load may go, unless a reply changes that.
	Next(now Time, load Load) Hold
	// Sent records that a request has left.
	Sent(s *Send)
	// Landed takes in what became of one.
	Landed(now Time, r *Reply)
}

// A Hold is a limit's answer. The zero Hold holds nobody.
type Hold struct {
	Until Time
	// Stated is until when the server's own words hold the load, and Since is when it
	// began to say so. Both are zero for a guess.
	Stated, Since Time
	// Counted is set if the hold comes from a quota that has fallen in step with our sends.
	Counted bool
	Cause   Cause
}

// Later returns the hold that ends last.
func (h Hold) Later(other Hold) Hold {
	if other.Until > h.Until {
		h, other = other, h
	}
	if other.Stated > h.Stated {
		h.Stated, h.Since = other.Stated, other.Since
	}
	return h
}

// A Cause has the fields of gate.Limit, which documents them.
type Cause struct {
	Kind   string
	Quota  string
	Proven bool
}

// The kinds of cause.
const (
	ByDeclared  = "declared"
	ByQuota     = "quota"
	ByHint      = "hint"
	ByPace      = "pace"
	ByCeiling   = "ceiling"
	ByColdStart = "cold start"
	ByOutage    = "outage"
	ByBudget    = "budget"
	ByStore     = "store"
)

func (c Cause) String() string {
	text := c.Kind
	if c.Quota != "" {
		text += " " + strconv.Quote(c.Quota)
	}
	if c.Proven && c.Kind != ByDeclared {
		text += " (proven)"
	}
	return text
}
