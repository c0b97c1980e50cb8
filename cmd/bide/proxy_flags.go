package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/access"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/recipe"
	"github.com/bide-go/bide/internal/front"
	"github.com/bide-go/bide/internal/opaque"
)

const (
	// defaultDrainTimeout outlasts the default hold.
	defaultDrainTimeout = 5 * time.Minute

	// shortestToken keeps a client token from being guessed, or mistaken for a user's name.
	shortestToken = 16
)

type proxyFlags struct {
	proxy.Config
	set                         *pflag.FlagSet
	upstreams, listen           []string
	toolNames, env, sameContent []string
	passThrough                 []string
	credentialCommands          []string
	rewriteLinks, open          bool
	access                      access.Rules
	logFormat                   string
	logStyle                    proxy.LogStyle
	adminAddress                string
	tlsCert, tlsKey             string
	roots, certs, privateKeys   []string
	drainTimeout                time.Duration
	call                        *callflags.Flags
}

func addProxyFlags(cmd *cobra.Command) *proxyFlags {
	set := cmd.Flags()
	f := &proxyFlags{set: set}
	c := &f.Config

	set.StringSliceVar(&f.passThrough, "pass-through", nil, "leave `HOST` unread, with no retries or cache; written as in NO_PROXY")
	set.StringSliceVar(&f.toolNames, "for", nil, "take `TOOL`'s hosts for registries, or point it at --upstream: "+recipe.Names+"; repeatable")
	set.BoolVar(&c.LLM, "llm", false, "for a model API: pace each model by tokens, and retry errors that open a stream")
	callflags.GroupRest(set, "Tools")

	set.StringArrayVar(&f.upstreams, "upstream", nil, "the `[NAME=]URL` that the proxy stands for; repeat it with names for more, each on its own port")
	set.StringArrayVar(&f.env, "env", nil, "give the command the proxy's URL in the variable `VAR`, or as VAR={url}/path or VAR={NAME}; repeatable")
	set.BoolVar(&f.rewriteLinks, "rewrite-links", false, "point the links in indexes and Link headers at the proxy")
	set.StringArrayVar(&f.credentialCommands, "credential-command", nil, "a `[NAME=]LINE` of shell that prints an upstream's token or headers; run again when they are rejected")
	callflags.GroupRest(set, "Upstreams")

	addCacheFlags(set, &c.Cache)
	set.StringSliceVar(&f.sameContent, "same-content", nil, "share replies among clients with different credentials; --same-content=`NAME` for one upstream")
	set.Lookup("same-content").NoOptDefVal = everyUpstream
	callflags.GroupRest(set, "Cache")

	set.StringArrayVar(&f.listen, "listen", nil, "serve on `[NAME=]ADDR` (default "+serviceAddress+" and the next ports, or free ports with a command)")
	set.StringVar(&f.adminAddress, "admin", "", "serve /healthz, /gate and /metrics on `ADDR`")
	set.IntVar(&c.MaxWaiting, "max-waiting", proxy.DefaultMaxWaiting, "answer 503 at once while `N` requests are waiting, by default "+humanize.Comma(proxy.DefaultPromptsWaiting)+" with --llm")
	set.DurationVar(&f.drainTimeout, "drain-timeout", defaultDrainTimeout, "how long requests in flight have after SIGTERM")
	callflags.GroupRest(set, "Serving")

	set.StringArrayVar(&f.access.Tokens, "client-token", nil, "serve only the clients that show `TOKEN`; repeatable, and best set in BIDE_CLIENT_TOKEN")
	set.BoolVar(&f.open, "open", false, "let anyone who can reach the proxy act with its credential")
	set.BoolVar(&f.access.ReadOnly, "read-only", false, "refuse requests that may write")
	set.StringSliceVar(&f.access.Hosts, "allow-host", nil, "also answer to the name `HOST`, and to web pages from it; repeatable")
	callflags.GroupRest(set, "Access to upstreams")

	set.BoolVarP(&f.logStyle.Quiet, "quiet", "q", false, "log only what went wrong")
	set.BoolVar(&f.logStyle.Access, "access-log", false, "log each request")
	set.StringVar(&f.logFormat, "log-format", "text", "write the log as `FORMAT`: text or json")
	callflags.GroupRest(set, "Log")

	set.StringVar(&f.tlsCert, "tls-cert", "", "serve HTTPS with the certificate in `FILE`")
	set.StringVar(&f.tlsKey, "tls-key", "", "the `FILE` with its key, if that is another")
	set.StringArrayVar(&f.roots, "upstream-ca", nil, "also trust the certificates in `[NAME=]FILE`, for all upstreams or for NAME")
	set.StringArrayVar(&f.certs, "upstream-cert", nil, "show the client certificate in `[NAME=]FILE` to the first upstream, or to NAME")
	set.StringArrayVar(&f.privateKeys, "upstream-key", nil, "the `[NAME=]FILE` with its key, if that is another")
	callflags.GroupRest(set, "TLS")

	f.call = callflags.Add(set, callflags.Defaults{
		MaxWait:          proxy.DefaultMaxWait,
		BriefWith500:     true,
		ThrottleStatuses: []int{http.StatusServiceUnavailable}, // how nginx's limit_req refuses
	})
	set.DurationVar(&c.IdleTimeout, "idle-timeout", proxy.DefaultIdleTimeout, "resend or resume a GET that is silent this long; 0 is never")
	callflags.Group(set, callflags.PolicyGroup, "idle-timeout")
	set.BoolVar(&c.OneLimit, "one-limit", false, "pace clients with different credentials together, for a limit by IP address")
	callflags.Group(set, callflags.GateGroup, "one-limit")
	return f
}

// readEnvironment takes each flag that was not given from its variable, such as
// BIDE_CACHE_DIR. Spaces separate the values of a repeatable flag.
func (f *proxyFlags) readEnvironment() error {
	var errs []error
	f.set.VisitAll(func(flag *pflag.Flag) {
		variable := "BIDE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		text := strings.TrimSpace(os.Getenv(variable))
		if text == "" || flag.Changed || flag.Name == "store" || flag.Name == "help" { // callflags reads BIDE_STORE
			return
		}
		values := []string{text}
		if _, repeatable := flag.Value.(pflag.SliceValue); repeatable && flag.Name != "credential-command" {
			values = strings.Fields(text)
		}
		for _, value := range values {
			if err := f.set.Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variable, err))
			}
		}
	})
	return errors.Join(errs...)
}

// checkValues also settles the defaults that depend on another flag.
func (f *proxyFlags) checkValues() error {
	c := &f.Config
	c.Limits, c.Admin = f.call.Limits(), f.adminAddress != ""
	if err := settleCacheFlags(f.set, &c.Cache); err != nil {
		return err
	}
	if c.LLM && !f.set.Changed("max-waiting") {
		c.MaxWaiting = proxy.DefaultPromptsWaiting
	}
	f.logFormat = strings.ToLower(strings.TrimSpace(f.logFormat))
	f.logStyle.JSON = f.logFormat == "json"
	for i, token := range f.access.Tokens {
		f.access.Tokens[i] = strings.TrimSpace(token)
		if len(f.access.Tokens[i]) < shortestToken {
			return fmt.Errorf("--client-token must have at least %d characters", shortestToken)
		}
	}
	switch {
	case f.logFormat != "text" && f.logFormat != "json":
		return errors.New("--log-format must be text or json")
	case f.open && len(f.access.Tokens) > 0:
		return errors.New("--open and --client-token contradict each other")
	case f.drainTimeout < 0:
		return errors.New("--drain-timeout must not be negative")
	case c.IdleTimeout < 0:
		return errors.New("--idle-timeout must not be negative")
	case c.MaxWaiting < 1:
		return errors.New("--max-waiting must be at least 1")
	}
	return nil
}

// transport is that of the shared flags. With --llm and no --max-wait, its MaxWait counts
// as a default, which bidellm lets a prompt exceed while its queue is moving.
func (f *proxyFlags) transport(notices io.Writer) (*bidehttp.Transport, func(), error) {
	t, release, err := f.call.Transport(notices)
	if err != nil {
		return nil, nil, err
	}
	rules := *front.Rules(t.Policy)
	rules.HasMaxWait = f.set.Changed("max-wait") || !f.LLM
	t.Policy = new(opaque.New[bide.Policy](&rules))
	return t, release, nil
}
