package fetch

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/publicsuffix"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

// planCookies reads each -b: cookies to send as they are, or the name of a file of them.
// As in curl, a file also has the run keep what servers set, and need not exist.
func (b *batch) planCookies() error {
	for _, text := range b.flags.cookies {
		if strings.Contains(text, "=") {
			if !httpguts.ValidHeaderFieldValue(text) {
				return exit.Usagef("-b: %w", errBadValue)
			}
			b.request = b.request.withCookies(text)
			continue
		}
		if b.jar == nil {
			b.jar, _ = cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}) // which never fails
		}
		file, err := b.readText(text)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for i, line := range strings.Split(file, "\n") {
			if err := b.addCookie(line); err != nil {
				return exit.Usagef("%s, line %d: %w", text, i+1, err)
			}
		}
	}
	return nil
}

// addCookie reads a line of the Netscape form, which curl -c and browsers' add-ons write.
func (b *batch) addCookie(line string) error {
	const domain, subdomains, path, secure, expiry, name, value, columns = 0, 1, 2, 3, 4, 5, 6, 7
	line = strings.TrimPrefix(trim(line), "#HttpOnly_")
	if line == "" || line[0] == '#' {
		return nil
	}
	fields := strings.SplitN(line, "\t", columns)
	if len(fields) < value {
		return errors.New("a cookie is seven fields with tabs between them, as curl -c writes it")
	}
	fields = append(fields, "") // an empty value has been trimmed
	cookie := &http.Cookie{Name: fields[name], Value: fields[value], Path: fields[path], Secure: strings.EqualFold(fields[secure], "TRUE")}
	if strings.EqualFold(fields[subdomains], "TRUE") {
		cookie.Domain = fields[domain]
	}
	if seconds, _ := strconv.ParseFloat(fields[expiry], 64); seconds > 0 {
		cookie.Expires = time.Unix(int64(seconds), 0)
	}
	b.jar.SetCookies(&url.URL{Scheme: "https", Host: strings.TrimPrefix(fields[domain], ".")}, []*http.Cookie{cookie})
	return nil
}

// withJar adds the cookies that the jar has for r's URL.
func (b *batch) withJar(r request) request {
	if b.jar == nil {
		return r
	}
	var pairs []string
	for _, c := range b.jar.Cookies(r.url) {
		if c.Quoted {
			c.Value = `"` + c.Value + `"`
		}
		pairs = append(pairs, c.Name+"="+c.Value) // Cookie.String would drop bytes that browsers send
	}
	if pairs == nil {
		return r
	}
	return r.withCookies(pairs...)
}

func (r request) withCookies(pairs ...string) request {
	return r.with("Cookie", strings.Join(slices.Concat(r.header["Cookie"], pairs), "; "))
}
