package main

import (
	"fmt"
	"html"
	"strings"
	"time"
)

// The picture has no background, so its colours are mid-tones that can be read
// on white and on black. Blue and orange differ to the colour-blind too.
const (
	inkColour      = "#747d89"
	acceptedColour = "#2f81f7"
	refusedColour  = "#e8762d"
)

// The layout, in pixels.
const (
	axisWidth  = 36
	plotWidth  = 252
	panelWidth = plotWidth + 28
	plotTop    = 112
	plotHeight = 180
	plotBottom = plotTop + plotHeight
)

// A bar counts the requests of one second.
type bar struct{ accepted, refused int }

// bars start at the first request, as the server's windows do.
func (h herd) bars() []bar {
	var bars []bar
	for _, r := range h.requests {
		second := int(r.Time.Sub(h.requests[0].Time) / time.Second)
		for len(bars) <= second {
			bars = append(bars, bar{})
		}
		if r.Accepted {
			bars[second].accepted++
		} else {
			bars[second].refused++
		}
	}
	return bars
}

// A chart is an SVG image of panels that have the same two scales.
type chart struct {
	strings.Builder
	seconds, requests int // the ends of the axes
}

// drawHerds draws each herd's requests over time, side by side.
func drawHerds(herds ...herd) string {
	c := chart{seconds: herdCallers / herdLimit, requests: herdCallers}
	var summary []string
	for _, h := range herds {
		for second, b := range h.bars() {
			c.seconds, c.requests = max(c.seconds, second+1), max(c.requests, b.accepted+b.refused)
		}
		summary = append(summary, fmt.Sprintf("%v: %d calls completed with %d requests.", h.entry, h.completed, len(h.requests)))
	}

	width, height := axisWidth+len(herds)*panelWidth, plotBottom+28
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img"`, width, height)
	fmt.Fprintf(&c, ` font-family="system-ui, Helvetica, Arial, sans-serif" font-size="13" fill="%s">`+"\n", inkColour)
	fmt.Fprintf(&c, "<title>%s</title>\n", html.EscapeString(strings.Join(summary, " ")))

	c.text(axisWidth, 18, `font-size="14"`, "%d callers meet a limit of %d a second, with Retry-After. Requests in each second:", herdCallers, herdLimit)
	c.legend(float64(width-210), acceptedColour, "accepted")
	c.legend(float64(width-110), refusedColour, "refused")
	for n := 0; n <= c.requests; n += 50 {
		c.text(axisWidth-6, c.y(n)+4, `text-anchor="end" font-size="12"`, "%d", n)
	}
	for i, h := range herds {
		c.panel(float64(axisWidth+i*panelWidth), h)
	}
	return c.String() + "</svg>\n"
}

func (c *chart) legend(left float64, colour, label string) {
	c.rect(left, 7, 12, 12, colour, 1)
	c.text(left+18, 18, `font-size="14"`, "%s", label)
}

func (c *chart) panel(left float64, h herd) {
	c.text(left, 56, `font-size="14" font-weight="bold"`, "%s, %s", h.library, h.setup)
	c.text(left, 76, `font-size="13"`, "%d of %d calls completed", h.completed, herdCallers)
	c.text(left, 94, `font-size="13"`, "%d requests in %s", len(h.requests), h.time())
	for n := 0; n <= c.requests; n += 50 {
		c.rect(left, c.y(n), plotWidth, 1, inkColour, 0.3)
	}

	step := float64(plotWidth) / float64(c.seconds)
	for second, b := range h.bars() {
		x, middle, top := left+float64(second)*step+1, c.y(b.accepted), c.y(b.accepted+b.refused)
		c.rect(x, middle, step-2, plotBottom-middle, acceptedColour, 1)
		c.rect(x, top, step-2, middle-top, refusedColour, 1)
	}
	for second := 0; second <= c.seconds; second += 5 {
		c.text(left+float64(second)*step, plotBottom+18, `text-anchor="middle" font-size="12"`, "%d s", second)
	}
}

func (c *chart) y(requests int) float64 {
	return plotBottom - plotHeight*float64(requests)/float64(c.requests)
}

func (c *chart) rect(x, y, width, height float64, colour string, opacity float64) {
	if height > 0 {
		fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s" opacity="%g"/>`+"\n", x, y, width, height, colour, opacity)
	}
}

func (c *chart) text(x, y float64, attributes, format string, args ...any) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(fmt.Sprintf(format, args...)))
}
