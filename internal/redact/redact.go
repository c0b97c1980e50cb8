// Package redact keeps out of messages what does not belong there: the secrets that
// URLs carry, and a server's text of any length.
package redact

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// mask stands in for each secret, as in [net/url.URL.Redacted].
const mask = "xxxxx"

const (
	scheme = `[A-Za-z][A-Za-z0-9+.-]*://`
	name   = `[\w.$%\[\]-]+` // of a query's parameter
	// word runs to the next space, less the punctuation of the sentence around it.
	word = `(?:\S*[^\s:,;.)'">])?`
)

var (
	// urlInText matches a quoted URL up to its closing quote, because a query as
	// typed may hold spaces; or a bare URL; or the query of a relative one.
	urlInText = pattern(`"` + scheme + `(?:[^"\\]|\\.)*|` + scheme + word + `|\?` + name + `=` + word)

	// userinfo is sought after every scheme, as URLs come in lists and in paths.
	userinfo = pattern(`(^(?://)?|://)[^/]*@`)

	// A password with a bare "/", "?" or "#" ends the host early, and its start
	// passes for a bad port, which net/url's error then quotes.
	splitPassword = pattern(`(?s)://[^/?#@\[]*:\d*[^\d/?#@][^/?#@]*[/?#].*@.*`)
	badPort       = pattern(`invalid port "(?:[^"\\]|\\.)*"`)

	// A lone word may be the token itself, and so may one padded with "=".
	namedValue = pattern(`^(` + name + `=)=*[^=]`)
)

// pattern compiles at first use, which spares the start of a command.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// URL returns raw without its userinfo, query values and fragment. It works on
// the text, so it also serves for URLs that do not parse.
func URL(raw string) string {
	raw = splitPassword().ReplaceAllString(raw, "://"+mask)
	raw, _, _ = strings.Cut(raw, "#")
	rest, query, hasQuery := strings.Cut(raw, "?")
	rest = userinfo().ReplaceAllString(rest, "$1")
	if !hasQuery {
		return rest
	}

	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if m := namedValue().FindStringSubmatch(pair); m != nil {
			pairs[i] = m[1] + mask
		} else if pair != "" {
			pairs[i] = mask
		}
	}
	return rest + "?" + strings.Join(pairs, "&")
}

// Text applies [URL] to every absolute URL in s, and to every query.
func Text(s string) string {
	if !strings.Contains(s, "://") && !strings.Contains(s, "?") {
		return s
	}
	s = urlInText().ReplaceAllStringFunc(s, URL)
	if strings.Contains(s, "://"+mask) {
		s = badPort().ReplaceAllString(s, "invalid port")
	}
	return s
}

// Error returns err itself if its message is clean. Otherwise it returns an
// error that wraps err under a clean message.
func Error(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	clean := text
	// This URL is known for one, even if it was typed without its scheme.
	if e, ok := errors.AsType[*url.Error](err); ok {
		clean = strings.ReplaceAll(clean, strconv.Quote(e.URL), strconv.Quote(URL(e.URL)))
	}
	clean = Text(clean)
	if clean != text {
		return &cleaned{clean, err}
	}
	return err
}

// longestText is room for any real message, with a long URL in it.
const longestText = 1 << 10

// Clip returns s, or its start and end if it is long. Mask secrets first, since a
// part of a URL is not known for one.
func Clip(s string) string {
	if len(s) <= longestText {
		return s
	}
	const head, tail = longestText / 2, longestText / 8
	return strings.ToValidUTF8(fmt.Sprintf("%s… (%d bytes left out) …%s", s[:head], len(s)-head-tail, s[len(s)-tail:]), "")
}

// Brief is [Error] for an error that may quote a server, and clips its message too.
func Brief(err error) error {
	err = Error(err)
	if err == nil || len(err.Error()) <= longestText {
		return err
	}
	return &cleaned{Clip(err.Error()), err}
}

type cleaned struct {
	text string
	err  error
}

func (e *cleaned) Error() string { return e.text }
func (e *cleaned) Unwrap() error { return e.err }
