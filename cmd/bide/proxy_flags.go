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
	"github.com/bide-go/bide/cmd/bide/internal/proxy/recipe"
	"github.com/bide-go/bide/internal/loop"
)

// defaultDrainTimeout outlasts the default hold.
const defaultDrainTimeout = 5 * time.Minute

type proxyFlags struct {
	set                       *pflag.FlagSet
	upstreams, listen         []string
	tools, env, sameContent   []string
	rewriteLinks              bool
	admin                     string
	tlsCert, tlsKey           string
	roots, certs, privateKeys []string
	drainTimeout              time.Duration
	config                    proxy.Config
	call                      *callflags.Flags
}

func addProxyFlags(cmd *cobra.Command) *proxyFlags {
	set := cmd.Flags()
	f := &proxyFlags{set: set}
	c := &f.config

	set.StringSliceVar(&f.tools, "for", nil, "point `TOOL` at the proxy, with its registry and login: "+strings.Join(recipe.Names(), ", ")+"; repeatable")
	set.StringArrayVar(&f.upstreams, "upstream", nil, "the `[NAME=]URL` that the proxy stands for; repeat it with names for more, each on its own port")
	set.StringArrayVar(&f.env, "env", nil, "give the command the proxy's URL in the variable `VAR`, or as VAR={url}/path or VAR={NAME}; repeatable")
	set.BoolVar(&f.rewriteLinks, "rewrite-links", false, "point the links in indexes and Link headers at the proxy")
	set.BoolVar(&c.LLM, "llm", false, "the upstream is a model API: pace each model by tokens, and retry errors that open a stream")
	callflags.Group(set, "Upstreams and tools", "for", "upstream", "env", "rewrite-links", "llm")

	addCacheFlags(set, &c.Cache)
	set.StringSliceVar(&f.sameContent, "same-content", nil, "share replies among clients with different credentials; --same-content=`NAME` for one upstream")
	set.Lookup("same-content").NoOptDefVal = everyUpstream
	callflags.Group(set, cacheGroup, "same-content")

	set.StringArrayVar(&f.listen, "listen", nil, "serve on `[NAME=]ADDR` (default "+serviceAddress+" and the next ports, or free ports with a command)")
	set.StringVar(&f.admin, "admin", "", "serve /healthz, /gate and /metrics on `ADDR`")
	set.IntVar(&c.MaxWaiting, "max-waiting", proxy.DefaultMaxWaiting, "answer 503 at once while `N` requests are waiting, by default "+humanize.Comma(proxy.DefaultPromptsWaiting)+" with --llm")
	set.DurationVar(&f.drainTimeout, "drain-timeout", defaultDrainTimeout, "how long requests in flight have after SIGTERM")
	callflags.Group(set, "Serving", "listen", "admin", "max-waiting", "drain-timeout")

	set.StringVar(&f.tlsCert, "tls-cert", "", "serve HTTPS with the certificate in `FILE`")
	set.StringVar(&f.tlsKey, "tls-key", "", "the `FILE` with its key, if that is another")
	set.StringArrayVar(&f.roots, "upstream-ca", nil, "also trust the certificates in `[NAME=]FILE`, for all upstreams or for NAME")
	set.StringArrayVar(&f.certs, "upstream-cert", nil, "show the client certificate in `[NAME=]FILE` to the first upstream, or to NAME")
	set.StringArrayVar(&f.privateKeys, "upstream-key", nil, "the `[NAME=]FILE` with its key, if that is another")
	callflags.Group(set, "TLS", "tls-cert", "tls-key", "upstream-ca", "upstream-cert", "upstream-key")

	f.call = callflags.Add(set, callflags.Defaults{
		MaxWait:          proxy.DefaultMaxWait,
		ThrottleStatuses: []int{http.StatusServiceUnavailable}, // how nginx's limit_req refuses
	})
	set.DurationVar(&c.IdleTimeout, "idle-timeout", proxy.DefaultIdleTimeout, "resume a download that stalls this long; 0 is never")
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
		if _, repeatable := flag.Value.(pflag.SliceValue); repeatable {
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
	c := &f.config
	if err := settleCacheFlags(f.set, &c.Cache); err != nil {
		return err
	}
	if c.LLM && !f.set.Changed("max-waiting") {
		c.MaxWaiting = proxy.DefaultPromptsWaiting
	}
	switch {
	case f.drainTimeout < 0:
		return errors.New("--drain-timeout must not be negative")
	case c.IdleTimeout < 0:
		return errors.New("--idle-timeout must not be negative")
	case c.MaxWaiting < 1:
		return errors.New("--max-waiting must be at least 1")
	}
	return nil
}

// transport is that of the shared flags. Unless --max-wait was given, its MaxWait counts
// as a default, which bidellm lets a prompt exceed while its queue is moving.
func (f *proxyFlags) transport(notices io.Writer) (*bidehttp.Transport, func(), error) {
	t, release, err := f.call.Transport(notices)
	if err != nil {
		return nil, nil, err
	}
	rules := *(*loop.Policy)(t.Policy).RulesOr(nil)
	rules.HasMaxWait = f.set.Changed("max-wait")
	t.Policy = (*bide.Policy)(loop.NewPolicy(&rules))
	return t, release, nil
}
