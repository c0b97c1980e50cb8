// Package redact keeps the secrets that URLs carry out of messages.
package redact

import (
	"regexp"
	"strings"
)

// mask stands in for each secret, as in [net/url.URL.Redacted].
const mask = "xxxxx"

// urlPattern matches a quoted URL up to its closing quote, because a query as
// typed may hold spaces, and a bare one up to the next space.
var urlPattern = regexp.MustCompile(`"[A-Za-z][A-Za-z0-9+.-]*://(?:[^"\\]|\\.)*|[A-Za-z][A-Za-z0-9+.-]*://\S*`)

// URL returns raw without its userinfo, query values and fragment. It works on
// the text, so it also serves for URLs that do not parse.
func URL(raw string) string {
	raw, _, _ = strings.Cut(raw, "#")
	rest, query, hasQuery := strings.Cut(raw, "?")

	start := 0
	if i := strings.Index(rest, "://"); i >= 0 {
		start = i + len("://")
	}
	authority, _, _ := strings.Cut(rest[start:], "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		rest = rest[:start] + rest[start+at+1:]
	}
	if !hasQuery {
		return rest
	}

	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		// A lone word may be the token itself, and so may one padded with "=".
		if name, value, _ := strings.Cut(pair, "="); strings.Trim(value, "=") != "" {
			pairs[i] = name + "=" + mask
		} else if pair != "" {
			pairs[i] = mask
		}
	}
	return rest + "?" + strings.Join(pairs, "&")
}

// Text applies [URL] to every absolute URL in s.
func Text(s string) string {
	if !strings.Contains(s, "://") {
		return s
	}
	return urlPattern.ReplaceAllStringFunc(s, URL)
}

// Error returns err itself if its message is clean. Otherwise it returns an
// error that wraps err under a clean message.
func Error(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if clean := Text(text); clean != text {
		return &cleaned{clean, err}
	}
	return err
}

type cleaned struct {
	text string
	err  error
}

func (e *cleaned) Error() string { return e.text }
func (e *cleaned) Unwrap() error { return e.err }
