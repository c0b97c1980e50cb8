package fetch

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

// longestList bounds the URLs of one run, which are all checked, and so held in
// memory, before the first is sent.
const longestList = 1_000_000

// An entry is one argument, or one line of --input.
type entry struct {
	text string // the URL as it was typed, since a parsed one takes several times the memory
	sum  checksum
}

func (e entry) parsedURL() *url.URL {
	u, _ := parseURL(e.text) // planList has checked it
	return u
}

// planList takes the arguments, and then the lines of each --input.
func (b *batch) planList() error {
	urls := slices.Clone(b.flags.set.Args())
	for _, u := range slices.Backward(b.flags.urls) {
		urls = slices.Insert(urls, u.after, u.text)
	}
	for i, text := range urls {
		text = trim(text)
		err := b.addEntry(entry{text: text})
		if b.flags.json && strings.IndexAny(text, `{["@`) == 0 && !strings.HasPrefix(text, "[:") {
			err = errors.New("--json prints reports here; send JSON with -H 'Content-Type: application/json' -d DATA")
		}
		if err != nil {
			return exit.Usagef("argument %d: %w", i+1, err)
		}
	}
	for _, name := range b.flags.inputs {
		if err := b.eachLine(name, mostListLines, b.addLine); err != nil {
			return err
		}
	}
	switch {
	case len(b.list) > 0:
		return nil
	case len(b.flags.inputs) > 0:
		return exit.Usagef("--input holds no URL")
	}
	return exit.Usagef("fetch needs a URL, or --input FILE")
}

func (b *batch) addLine(line string) error {
	e, err := parseLine(line)
	if err != nil {
		return err
	}
	// An argument may be "example.com", but here that is more likely a file's name.
	if !strings.ContainsAny(e.text, "/:") {
		return errNoScheme
	}
	return b.addEntry(e)
}

func (b *batch) addEntry(e entry) error {
	u, err := parseURL(e.text)
	switch {
	case err != nil:
		return err
	case len(b.list) == longestList:
		return fmt.Errorf("one run takes at most %s URLs; split the list", humanize.Comma(longestList))
	case !b.flags.schemes.allow(u.Scheme):
		return fmt.Errorf("--proto forbids %s", u.Scheme)
	}
	b.list = append(b.list, e)
	return nil
}

var comment = lazy.Regexp(`[\s\pZ]+#.*`)

// parseLine reads a URL, with or without a checksum beside it and a comment after it.
func parseLine(line string) (e entry, err error) {
	e.text = unquote(line)
	if !hasInvisible(e.text) {
		return e, nil
	}
	e.text = unquote(comment().ReplaceAllString(e.text, ""))
	if name, digits, ok := cutChecksum(e.text); ok {
		e.text = name
		e.sum, err = parseChecksum(digits)
	}
	return e, err
}

// unquote drops the quotes that a spreadsheet or jq puts around a line.
func unquote(line string) string {
	if len(line) >= 2 && line[0] == '"' && line[len(line)-1] == '"' {
		return trim(line[1 : len(line)-1])
	}
	return line
}
