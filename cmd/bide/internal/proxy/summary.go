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

// Summarize logs the totals, after a line for each host if there can be several.
func (p *Proxy) Summarize(forwards bool) {
	log := p.config.Log
	all, hosts := p.Totals()
	if forwards && all.requests()+all.Passed+all.Refused+all.Sent == 0 {
		log.Print("the command sent nothing through the proxy; a tool that ignores HTTPS_PROXY, or a host in NO_PROXY, needs --upstream")
		return
	}
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		if h := hosts[name]; (forwards || len(p.routes) > 1) && h.requests()+h.Passed+h.Sent > 0 {
			fields := append(h.fields(), slog.String("host", name), slog.Float64("held_seconds", h.TimeHeld.Seconds()))
			log.note(slog.LevelInfo, name+": "+h.ofHost(), fields...)
		}
	}
	log.note(slog.LevelInfo, all.ofAll(), all.fields()...)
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

// ifAny words a count that is left out when it is 0.
func ifAny(format string, n int64) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(format, n)
}

func (c Counts) ofHost() string {
	var text string
	if c.requests()+c.Sent > 0 {
		text = fmt.Sprintf("%s, %s, %s, held %v", plural(c.requests(), "request"), plural(c.hits(), "hit"), plural(c.Throttled, "refusal"), progress.Round(c.TimeHeld))
	}
	text += ifAny(", %d merged", c.Responses[share.Merged]) + ifAny(", %d stale", c.Responses[share.Stale])
	text += ifAny(", %d given up", c.GaveUp) + ifAny(", %d passed through", c.Passed)
	return strings.TrimPrefix(text, ", ")
}

func (c Counts) ofAll() string {
	from := c.Responses
	sources := fmt.Sprintf("%d fetched, %d merged, %d hit", from[share.Fetched], from[share.Merged], from[share.Hit])
	sources += ifAny(", %d revalidated", from[share.Revalidated]) + ifAny(", %d stale", from[share.Stale])
	text := fmt.Sprintf("%s (%s) for %s", plural(c.responses(), "response"), sources, plural(c.Sent, "upstream request"))
	if c.Held > 0 {
		text += fmt.Sprintf("; held %d, for up to %v", c.Held, progress.Round(c.LongestHold))
	}
	return text + ifAny("; gave up on %d", c.GaveUp) + ifAny("; refused %d", c.Refused)
}
