package fetch

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

// longestList bounds the URLs of one run, which are all checked, and so held in
// memory, before the first is sent.
const longestList = 1_000_000

// A list holds what to fetch. A URL is parsed again when its time comes, as that form
// takes several times the memory.
type list []entry

// An entry is one argument, or one line of --input.
type entry struct {
	text string // the URL as it was typed
	sum  checksum
}

type target struct {
	entry
	url *url.URL
}

func (l list) at(index int) target {
	u, _ := parseURL(l[index].text) // readList has checked it
	return target{l[index], u}
}

// readList takes the arguments, and then the lines of each --input.
func (b *batch) readList() error {
	for i, text := range b.URLs {
		text = trim(text)
		err := b.addEntry(entry{text: text})
		if b.JSON && strings.IndexAny(text, `{["@`) == 0 && !strings.HasPrefix(text, "[:") {
			err = errors.New("--json prints reports here; send JSON with -H 'Content-Type: application/json' -d DATA")
		}
		if err != nil {
			return exit.Usagef("argument %d: %w", i+1, err)
		}
	}
	for _, name := range b.Inputs {
		if err := b.eachLine(name, mostListLines, b.addLine); err != nil {
			return err
		}
	}
	switch {
	case len(b.list) > 0:
		return nil
	case len(b.Inputs) > 0:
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
	case !b.Schemes.allow(u.Scheme):
		return fmt.Errorf("--proto forbids %s", u.Scheme)
	}
	b.list = append(b.list, e)
	return nil
}

var comment = lazy.Regexp(`[\s\pZ]+#.*`)

// parseLine reads a URL, with or without a checksum beside it and a comment after it.
func parseLine(line string) (e entry, err error) {
	if e.text = unquote(line); !hasInvisible(e.text) {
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
