package proxy

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/bide-go/bide/cmd/bide/internal/progress"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

// Totals count what a proxy has done since it started.
type Totals struct {
	Counts
	// Refused counts the requests that were not passed on, and Waiting those that have
	// no response yet.
	Refused, Waiting int64

	// CachedBytes were served from the cache, which now takes CacheSize.
	CachedBytes, CacheSize int64
	// CacheFaults counts damaged entries and failed writes.
	CacheFaults int64

	Hosts []HostTotals // by name
}

// Totals returns the counts so far.
func (p *Proxy) Totals() Totals {
	t := Totals{
		Counts:  Counts{Responses: map[share.Source]int64{}},
		Refused: p.refused.Load(), Waiting: p.waiting.Load(),
		CachedBytes: p.cachedBytes.Load(), CacheSize: p.cache.Size(), CacheFaults: p.cacheFaults.Load(),
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(p.tallies)) {
		h := p.tallies[name].read()
		t.Hosts = append(t.Hosts, h)
		for _, source := range share.Sources {
			t.Responses[source] += h.Responses[source]
		}
		t.GaveUp += h.GaveUp
		t.Unanswered += h.Unanswered
		t.Passed += h.Passed
		t.Sent += h.Sent
		t.Throttled += h.Throttled
		t.Held += h.Held
		t.LongestHold = max(t.LongestHold, h.LongestHold)
	}
	return t
}

// Summarize logs the totals, after a line for each host if there can be several.
func (p *Proxy) Summarize() {
	t, log := p.Totals(), p.config.Log
	forwards := p.config.Forwarding != nil
	if forwards && t.requests()+t.Passed+t.Refused+t.Sent == 0 {
		log.Print("the command sent nothing through the proxy; a tool that ignores HTTPS_PROXY, or a host in NO_PROXY, needs --upstream")
		return
	}
	for _, h := range t.Hosts {
		if (forwards || len(t.Hosts) > 1) && h.requests()+h.Passed+h.Sent > 0 {
			log.note(slog.LevelInfo, h.String(), append(h.fields(), slog.String("host", h.Name), slog.Float64("held_seconds", h.TimeHeld.Seconds()))...)
		}
	}
	log.note(slog.LevelInfo, t.String(), t.fields()...)
}

func (c Counts) responses() (n int64) {
	for _, count := range c.Responses {
		n += count
	}
	return n
}

func (c Counts) requests() int64 { return c.responses() + c.Unanswered }

func (c Counts) hits() int64 { return c.Responses[share.Hit] + c.Responses[share.Revalidated] }

func (c Counts) fields() []slog.Attr {
	return []slog.Attr{
		slog.Int64("requests", c.requests()), slog.Int64("hits", c.hits()), slog.Int64("merged", c.Responses[share.Merged]),
		slog.Int64("stale", c.Responses[share.Stale]), slog.Int64("sent", c.Sent), slog.Int64("refusals", c.Throttled),
		slog.Int64("gave_up", c.GaveUp), slog.Int64("passed", c.Passed),
	}
}

func plural(n int64, noun string) string { return english.Plural(int(n), noun, "") }

// String sums h up in one line.
func (h HostTotals) String() string {
	var parts []string
	if h.requests()+h.Sent > 0 {
		parts = append(parts, plural(h.requests(), "request"), plural(h.hits(), "hit"), plural(h.Throttled, "refusal"), fmt.Sprint("held ", progress.Round(h.TimeHeld)))
	}
	ifAny := func(n int64, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", what))
		}
	}
	ifAny(h.Responses[share.Merged], "merged")
	ifAny(h.Responses[share.Stale], "stale")
	ifAny(h.GaveUp, "given up")
	ifAny(h.Passed, "passed through")
	return h.Name + ": " + strings.Join(parts, ", ")
}

// String sums t up in one line.
func (t Totals) String() string {
	var sources []string
	for _, source := range share.Sources {
		if n := t.Responses[source]; n > 0 || source != share.Revalidated && source != share.Stale {
			sources = append(sources, fmt.Sprint(n, " ", source))
		}
	}
	text := fmt.Sprintf("%s (%s) for %s", plural(t.responses(), "response"), strings.Join(sources, ", "), plural(t.Sent, "upstream request"))
	if t.Held > 0 {
		text += fmt.Sprintf("; held %d, for up to %v", t.Held, progress.Round(t.LongestHold))
	}
	if t.GaveUp > 0 {
		text += fmt.Sprintf("; gave up on %d", t.GaveUp)
	}
	if t.Refused > 0 {
		text += fmt.Sprintf("; refused %d", t.Refused)
	}
	return text
}
