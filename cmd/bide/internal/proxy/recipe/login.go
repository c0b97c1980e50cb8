package recipe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/bide-go/bide/cmd/bide/internal/netrc"
	"github.com/bide-go/bide/cmd/bide/internal/program"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
)

// loginTimeout bounds a program that gives a credential, since every request waits for it.
const loginTimeout = time.Minute

// An Ask gets credentials: the first, or new ones after a rejection.
type Ask func(rejection *http.Response) (proxy.Credentials, error)

// CredentialCommand asks a line of shell, which prints a bearer token or headers.
func CredentialCommand(line string) Ask {
	return func(*http.Response) (proxy.Credentials, error) {
		text, err := run(program.Shell(line), nil)
		if err != nil {
			return nil, err
		}
		text = strings.TrimSpace(text)
		if text == "" {
			return nil, errors.New("it printed nothing")
		}
		if !strings.ContainsAny(text, " \n") {
			text = "Authorization: Bearer " + text
		}
		headers, err := parseHeaders(text)
		return proxy.Credentials{"": headers}, err
	}
}

// goAuth asks as the go command would for a server; see "go help goauth".
func goAuth(setting string, server *url.URL) Ask {
	return func(rejection *http.Response) (proxy.Credentials, error) {
		all := proxy.Credentials{}
		// An earlier method has the last word.
		for _, method := range slices.Backward(strings.Split(setting, ";")) {
			var found proxy.Credentials
			var err error
			switch words := strings.Fields(method); {
			case len(words) == 0 || words[0] == "netrc":
				found, err = fromNetrc(server)
			case words[0] == "off":
			case words[0] == "git" && len(words) > 1:
				found, err = fromGit(strings.Join(words[1:], " "), server, rejection)
			default:
				found, err = fromProgram(words, server, rejection)
			}
			if err != nil {
				return nil, fmt.Errorf("GOAUTH: %w", err)
			}
			maps.Copy(all, found)
		}
		return all, nil
	}
}

func basic(server *url.URL, user, password string) proxy.Credentials {
	return proxy.Credentials{server.Host: {"Authorization": {onward.Basic(user, password)}}}
}

func fromNetrc(server *url.URL) (proxy.Credentials, error) {
	text, err := os.ReadFile(netrc.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	logins, err := netrc.Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s, %w", netrc.Path(), err)
	}
	for _, host := range []string{server.Host, server.Hostname()} {
		if login, ok := logins.Find(host); ok && !login.Default {
			return basic(server, login.User, login.Password), nil
		}
	}
	return nil, nil
}

// fromGit asks only after a rejection, as git may prompt for a login.
func fromGit(dir string, server *url.URL, rejection *http.Response) (proxy.Credentials, error) {
	if rejection == nil {
		return nil, nil
	}
	text, err := run([]string{"git", "-C", dir, "credential", "fill"}, []byte("url="+server.String()+"\n"))
	if err != nil {
		return nil, err
	}
	fields := map[string]string{}
	for line := range strings.SplitSeq(text, "\n") {
		name, value, _ := strings.Cut(line, "=")
		fields[name] = value
	}
	return basic(server, fields["username"], fields["password"]), nil
}

// fromProgram reads sets of URLs and headers, with a blank line after each.
func fromProgram(command []string, server *url.URL, rejection *http.Response) (proxy.Credentials, error) {
	var input []byte
	if rejection != nil {
		command = append(command, server.String())
		input, _ = httputil.DumpResponse(rejection, false) // which only a body could fail
	}
	text, err := run(command, input)
	if err != nil {
		return nil, err
	}
	found := proxy.Credentials{}
	for text != "" {
		var urls, lines string
		urls, text, _ = strings.Cut(text, "\n\n")
		lines, text, _ = strings.Cut("\n"+text, "\n\n")
		headers, err := parseHeaders(lines)
		if err != nil {
			return nil, err
		}
		for prefix := range strings.FieldsSeq(urls) {
			found[strings.TrimSuffix(strings.TrimPrefix(prefix, "https://"), "/")] = headers
		}
	}
	return found, nil
}

// parseHeaders quotes nothing in its error, as the text is a secret.
func parseHeaders(text string) (http.Header, error) {
	headers := http.Header{}
	for line := range strings.Lines(strings.TrimSpace(text)) {
		name, value, ok := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("it printed a line that is neither a token nor a header")
		}
		headers.Add(name, value)
	}
	return headers, nil
}

// run returns a program's output, without carriage returns.
func run(command []string, input []byte) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), loginTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(input), os.Stderr, time.Second
	output, err := cmd.Output()
	if errors.Is(err, exec.ErrWaitDelay) { // it has left a helper running
		err = nil
	}
	return strings.ReplaceAll(string(output), "\r", ""), err
}
