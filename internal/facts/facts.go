// Package facts is the stored format, v3: what the gates of several processes tell each other
// through a store. It has what servers said and what was measured, and nothing of how a gate
// decides, so tuning the gate never changes it.
//
// Each fact is JSON. A [Moment] counts from when its fact was learned. Methods and paths are
// hashes, as limit.Hash makes them.
package facts

import (
	"strconv"
	"strings"
	"time"
)

// The names of a key's cells.
const (
	// KeyFact names the fact of type [Key].
	KeyFact = "key"
	// LanePrefix and a lane's ID name a fact of type [Lane].
	LanePrefix = "lane/"
	// WaitersPrefix and a process's ID name a fact of type [Waiters].
	WaitersPrefix = "waiters/"
	// CostDraw names the log of what was sent under a declared cost rate.
	CostDraw = "cost"

	ratePrefix = "rate/"
)

// RateTurn names the slots of a declared rate. Each rate has its own, so that a process which
// declares a slow one holds back no other.
func RateTurn(gap time.Duration) string { return ratePrefix + strconv.FormatInt(int64(gap), 10) }

// IsRateTurn reports whether name came from [RateTurn].
func IsRateTurn(name string) bool { return strings.HasPrefix(name, ratePrefix) }

// LaneFact names the fact about a lane.
func LaneFact(id uint32) string { return LanePrefix + strconv.FormatUint(uint64(id), 16) }

// A Moment is in nanoseconds from when its fact was learned. Zero stands for none.
type Moment int64

// A Key says whose limits these are, in the words of a gate's snapshot.
type Key struct {
	Key    string `json:"key"`
	Target string `json:"target,omitempty"`
	Model  string `json:"model,omitempty"`
}

// Waiters are the calls that one process is holding.
type Waiters struct {
	PID   int    `json:"pid,omitempty"`
	Count int    `json:"count"`
	Until Moment `json:"until,omitempty"` // when the first may go
	Limit string `json:"limit,omitempty"` // what holds it, in words
}

// A Lane is one limit that a server has shown, and the requests that it covers.
type Lane struct {
	ID uint32 `json:"id"`
	// Resource is set if the lane belongs to one resource alone.
	Resource uint32   `json:"resource,omitempty"`
	Scope    []Prefix `json:"scope"`
	// Path is what the scope's paths start with, with a star for a segment that may be a token.
	Path string `json:"path,omitempty"`

	// AdmittedAt is when the server last admitted a request, if it needs no pace.
	AdmittedAt Moment `json:"admitted_at,omitempty"`
	Hold       Hold   `json:"hold,omitzero"`
	// QuotaID is the same in lanes that draw on the same quotas.
	QuotaID uint32  `json:"quota_id,omitempty"`
	Quotas  []Quota `json:"quotas,omitempty"`
	Pace    Pace    `json:"pace,omitzero"`
}

// A Prefix is a method, or 0 for any, and the segments of a path. A wide one also covers all
// that lies under that path.
type Prefix struct {
	Segments []uint32 `json:"segments"`
	Wide     bool     `json:"wide,omitempty"`
}

// A Hold is a time in which the server has refused everything.
type Hold struct {
	Since Moment `json:"since,omitempty"`
	// Until is the end of the wait that the server asked for, if it asked.
	Until Moment `json:"until,omitempty"`
	// Refusals counts those in a row. [ProvingRefusals] of them prove a stated hold.
	Refusals int    `json:"refusals,omitempty"`
	TestedAt Moment `json:"tested_at,omitempty"`
}

// ProvingRefusals is how many refusals in a row prove a hold that the server has stated.
const ProvingRefusals = 10

// A Quota is the latest reading of one stated quota.
type Quota struct {
	// Hash is that of Name, which older formats did not keep.
	Hash uint32 `json:"hash"`
	Name string `json:"name,omitempty"`
	// Unit is 0 if not stated; else requests, tokens, input tokens, output tokens or requests at once.
	Unit  uint8   `json:"unit,omitempty"`
	Limit float64 `json:"limit,omitempty"`
	// Left is what the reply stated, less what its reader had sent since.
	Left float64 `json:"left,omitempty"`
	// Most is the most that any reply has stated.
	Most    float64 `json:"most,omitempty"`
	SentAt  Moment  `json:"sent_at,omitempty"`
	ResetAt Moment  `json:"reset_at,omitempty"`
	// Rounding is how much too late ResetAt may be, and Longest the longest reset that was seen.
	// Period is the stated window, or else that reset.
	Rounding time.Duration `json:"rounding,omitempty"`
	Longest  time.Duration `json:"longest,omitempty"`
	Period   time.Duration `json:"period,omitempty"`
	// Proven is set if the quota has fallen in step with what was sent.
	Proven bool `json:"proven,omitempty"`
}

// A Pace is the rate that the server was measured to admit from all processes together.
type Pace struct {
	Rate float64 `json:"rate,omitempty"` // a second
	// Burst is how many more it admits at once, after the first, when it reopens.
	Burst float64 `json:"burst,omitempty"`
	// Admitted is how many it admitted before it last refused.
	Admitted float64 `json:"admitted,omitempty"`
	// Halvings is how often the rate has halved, less how often it has doubled.
	Halvings float64 `json:"halvings,omitempty"`
	// Cycles counts the reopenings that the rate rests on, and Passed the tests of it that have
	// been admitted since the last.
	Cycles int `json:"cycles,omitempty"`
	Passed int `json:"passed,omitempty"`
	// At is when the server last reopened after refusing.
	At Moment `json:"at,omitempty"`
}
