// Package netrc reads the logins in a .netrc file.
package netrc

import (
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/git-lfs/go-netrc/netrc"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

// Path returns the user's own file, which need not exist: the one in $NETRC, or else
// the one at home. It returns "" if the user has no home.
func Path() string {
	home, err := os.UserHomeDir()
	if named := os.Getenv("NETRC"); named != "" || err != nil {
		return named
	}
	name := filepath.Join(home, ".netrc")
	if _, err := os.Stat(name); err != nil && runtime.GOOS == "windows" {
		return filepath.Join(home, "_netrc")
	}
	return name
}

// A File holds logins by host. The zero File has none.
type File struct{ parsed *netrc.Netrc }

// A Login is one entry of a [File].
type Login struct {
	User, Password string
	// Default marks the entry for all the hosts that have none of their own.
	Default bool
}

var (
	// pair is a keyword and its value, or a comment.
	pair     = lazy.Regexp(`(?i)(?:^|\s)(?:#.*|(machine|login|password)(\s+)(?:"((?:[^"\\\n]|\\.)*)"|(\S+)))`)
	unescape = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`)
)

// Parse reads a file's text. An error names the line, and quotes nothing from it.
//
// curl allows quoted values, and keywords and hosts in any letter case. The library
// does not, so it is given the text in lower case, with each value escaped as in a query.
func Parse(text string) (File, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return File{}, err
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(text)
	text = pair().ReplaceAllStringFunc(text, func(found string) string {
		m := pair().FindStringSubmatch(found)
		keyword, value := strings.ToLower(m[1]), unescape.Replace(m[3])+m[4]
		space := found[:len(found)-len(strings.TrimLeft(found, " \t\n"))]
		switch {
		case keyword == "" || value == "":
			return space
		case keyword == "machine":
			return space + keyword + m[2] + strings.ToLower(value)
		}
		return space + keyword + m[2] + url.QueryEscape(value)
	})
	parsed, err := netrc.Parse(strings.NewReader(text))
	return File{parsed}, err
}

// Find returns the login for host, or else the default one.
func (f File) Find(host string) (Login, bool) {
	if f.parsed == nil {
		return Login{}, false
	}
	m := f.parsed.FindMachine(strings.ToLower(host), "")
	if m == nil || m.Login == "" && m.Password == "" {
		return Login{}, false
	}
	user, _ := url.QueryUnescape(m.Login) // Parse escaped them
	password, _ := url.QueryUnescape(m.Password)
	return Login{user, password, m.IsDefault()}, true
}
