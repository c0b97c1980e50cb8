package fetch

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/netrc"
)

// planLogins reads -u and the netrc file. The first of these that has a login is
// used: -H, -u, the URL, the file.
func (b *batch) planLogins() error {
	f := b.flags
	if f.user != "" {
		user, password, err := b.readLogin()
		if err != nil {
			return err
		}
		b.request = b.request.withLogin(user, password)
	}
	if f.netrcFile == "" && !f.netrc && !f.netrcOptional {
		return nil
	}
	name := cmp.Or(f.netrcFile, netrc.Path())
	text, err := b.readText(name)
	// As for curl, only a file that the user has named must exist.
	if errors.Is(err, fs.ErrNotExist) && (f.netrcOptional || f.netrcFile == "") {
		return nil
	}
	if err != nil {
		return err
	}
	b.logins, err = netrc.Parse(text)
	if err != nil {
		return exit.Usagef("%s, %w", name, err)
	}
	return nil
}

// readLogin asks for the password if -u has none.
func (b *batch) readLogin() (user, password string, err error) {
	user, password, complete := strings.Cut(b.flags.user, ":")
	if complete {
		return user, password, nil
	}
	terminal := int(os.Stdin.Fd())
	if !term.IsTerminal(terminal) {
		return "", "", exit.Usagef("-u takes name:password, as there is no terminal to ask on; end it with the colon for no password")
	}
	b.display.Print("Password:\n")
	typed, err := term.ReadPassword(terminal)
	return user, string(typed), err
}

// withNetrc adds the file's login for r's host. Its default entry is for the URLs
// that the user gave, and not for whichever host a redirect names.
func (b *batch) withNetrc(r request, redirected bool) request {
	login, ok := b.logins.Find(r.url.Hostname())
	if !ok || redirected && login.Default {
		return r
	}
	return r.withLogin(login.User, login.Password)
}

// withUserinfo moves the URL's user and password into the header.
func (r request) withUserinfo() request {
	if user := r.url.User; user != nil {
		password, _ := user.Password()
		r = r.withLogin(user.Username(), password)
		bare := *r.url
		bare.User = nil
		r.url = &bare
	}
	return r
}

// withLogin adds Basic authentication, unless Authorization is set or removed already.
func (r request) withLogin(user, password string) request {
	if _, given := r.header["Authorization"]; given {
		return r
	}
	return r.with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}
