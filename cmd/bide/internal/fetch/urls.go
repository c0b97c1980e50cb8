package fetch

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
	"github.com/bide-go/bide/internal/wire"
)

var errNoScheme = errors.New("a URL must start with http:// or https://")

// bareHost starts a URL that has no scheme. A lone word is more likely a mistake than a
// host, so it needs a port or a dot, or to be localhost.
var bareHost = lazy.Regexp(`^([^/?#@]*@)?([\pL\d_.-]+:\d+|\[[[:xdigit:]:.]+\](:\d+)?|[\pL\d_-]+(\.[\pL\d_-]+)+\.?|(?i:localhost))([/?#]|$)`)

func cutScheme(text string) (scheme, rest string, ok bool) {
	scheme, rest, ok = strings.Cut(text, "://")
	return scheme, rest, ok && !strings.ContainsAny(scheme, "/?#")
}

// parseURL takes http:// for a missing scheme, as curl does. It words its own errors: those
// of net/url quote parts of the text, and in a malformed URL any part may be a secret.
func parseURL(text string) (*url.URL, error) {
	switch scheme, _, ok := cutScheme(text); {
	case !ok && bareHost().MatchString(text):
		text = "http://" + text
	case !ok || !isHTTP(strings.ToLower(scheme)):
		return nil, errNoScheme
	}
	if hasInvisible(text) {
		return nil, errors.New("the URL has a space or an invisible character in it; give one URL alone, and write a space as %20")
	}
	u, err := url.Parse(text)
	if _, ok := errors.AsType[url.EscapeError](err); ok {
		return nil, errors.New("the URL has a bad percent escape; write a % as %25")
	}
	switch {
	case err != nil:
		return nil, errors.New("the URL has a bad host, port or password, or a control character")
	case u.Hostname() == "":
		return nil, errors.New("the URL has no host")
	}
	if _, err := strconv.ParseUint(wire.Port(u), 10, 16); err != nil {
		return nil, errors.New("the URL's port is over 65535")
	}
	wire.KeepEscapes(u)
	return u, nil
}

func isHTTP(scheme string) bool { return schemes{}.allow(scheme) }
