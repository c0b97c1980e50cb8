package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The picture has no background, so its colours are mid-tones that can be read
// on white and on black. Blue and orange differ to the colour-blind too.
const (
	inkColour  = "#747d89"
	bideColour = "#2f81f7"
	winColour  = "#d9661f"

	barOpacity = 0.85
)

// The layout, in pixels: a row for each family, and two panels with a column for each library.
const (
	labelWidth   = 184
	columnWidth  = 86
	barWidth     = 44 // of a full bar, which leaves room for its figure
	panelGap     = 16
	rowsTop      = 66
	rowHeight    = 22
	footerHeight = 48
)

// A panel shows one figure of every score.
type panel struct {
	title  string
	full   float64 // the figure that fills a bar
	format string
	figure func(s standing, library int) float64
}

var panels = []panel{
	{"Calls lost, in 100", 50, "%.1f", func(s standing, i int) float64 { return s.scores[i].Lost }},
	{"Time taken, as a multiple of the ideal*", 3, "%.2f", func(s standing, i int) float64 { return s.scores[i].Time }},
}

// A chart is an SVG image under construction.
type chart struct{ strings.Builder }

func drawGauntlet(standings []standing) string {
	var c chart
	panelWidth, bottom := len(gauntletLibraries)*columnWidth+panelGap, rowsTop+len(standings)*rowHeight
	width := labelWidth + len(panels)*panelWidth - panelGap
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img"`, width, bottom+footerHeight)
	fmt.Fprintf(&c, ` font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">`+"\n", inkColour)
	fmt.Fprintf(&c, "<title>Calls lost and time taken by %s</title>\n", strings.Join(gauntletLibraries, ", "))

	for row, s := range standings {
		top := rowsTop + row*rowHeight
		if row%2 == 0 {
			c.rect(0, top, float64(width), rowHeight, inkColour, 0.1)
		}
		c.text(6, top+15, inkColour, "", s.About)
	}
	for i, p := range panels {
		c.panel(labelWidth+i*panelWidth, p, standings)
	}
	c.text(6, bottom+22, winColour, "", "Orange: a peer beats bide, with fewer calls lost, or as few in less time.")
	c.text(6, bottom+40, inkColour, "", "* In the last three rows, of plain retry. A client that loses calls also ends early. bide is at its defaults; the peers have 20 attempts.")
	return c.String() + "</svg>\n"
}

func (c *chart) panel(left int, p panel, standings []standing) {
	c.text(left, 18, inkColour, ` font-size="15" font-weight="bold"`, p.title)
	for i, library := range gauntletLibraries {
		x, colour, weight := left+i*columnWidth, inkColour, ""
		if i == 0 {
			colour, weight = bideColour, ` font-weight="bold"`
		}
		lines := strings.Fields(strings.ReplaceAll(library, "go-", "go- ")) // that fit a column
		for n, line := range lines {
			c.text(x, rowsTop-8-14*(len(lines)-1-n), colour, ` font-size="12"`+weight, line)
		}
		for row, s := range standings {
			colour, weight, top := colour, weight, rowsTop+row*rowHeight
			if s.beatsBide(i) {
				colour, weight = winColour, ` font-weight="bold"`
			}
			figure := p.figure(s, i)
			length := barWidth * min(figure/p.full, 1)
			if figure > p.full {
				c.brokenBar(x, top+5, rowHeight-10, colour)
			} else {
				c.rect(x, top+5, max(length, 1), rowHeight-10, colour, barOpacity)
			}
			c.text(x+int(math.Ceil(length))+4, top+15, colour, ` font-size="12"`+weight, fmt.Sprintf(p.format, figure))
		}
	}
}

// brokenBar draws a bar that is off the scale.
func (c *chart) brokenBar(x, y, height int, colour string) {
	c.rect(x, y, barWidth-12, height, colour, barOpacity)
	c.rect(x+barWidth-10, y, 4, height, colour, barOpacity)
	c.rect(x+barWidth-4, y, 4, height, colour, barOpacity)
}

func (c *chart) rect(x, y int, width float64, height int, colour string, opacity float64) {
	fmt.Fprintf(c, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s" opacity="%g"/>`+"\n", x, y, width, height, colour, opacity)
}

func (c *chart) text(x, y int, colour, attributes, text string) {
	fmt.Fprintf(c, `<text x="%d" y="%d" fill="%s"%s>%s</text>`+"\n", x, y, colour, attributes, html.EscapeString(text))
}
