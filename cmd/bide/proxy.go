package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/admin"
)

func newProxyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proxy [--upstream URL] [flags] [-- COMMAND [ARG...]]",
		Short: "Get unchanged tools through rate limits and outages",
		Long: `Proxy runs a command, and gets all that it fetches through rate limits and outages.
It paces the requests, merges the identical ones and caches the replies. To do so it
reads the command's HTTPS, with a certificate authority that only that command trusts.

With --upstream it stands for one server, and a tool takes its URL as a base URL.
Without a command, it then serves until SIGTERM or SIGINT.

Each flag can also be set in the environment: --cache-dir is BIDE_CACHE_DIR.`,
		Example: `  bide proxy -- make
  bide proxy --cache-dir ~/.cache/bide -- npm ci
  bide proxy --llm --upstream https://api.openai.com/v1 --env OPENAI_BASE_URL -- node batch.js
  bide proxy --upstream https://registry.example.com --listen 8080 --admin 9090`,
		DisableFlagsInUseLine: true,
	}
	flags := addProxyFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, command []string) error {
		err := runProxy(cmd, flags, command)
		if errors.Is(err, exit.ErrInterrupted) {
			return exit.DieOf(syscall.SIGINT)
		}
		return err
	}
	return cmd
}

func runProxy(cmd *cobra.Command, flags *proxyFlags, command []string) error {
	if err := flags.readEnvironment(); err != nil {
		return exit.Usagef("%w", err)
	}
	plan, err := flags.plan(command, cmd.ArgsLenAtDash())
	if err != nil {
		return exit.Usagef("%w", err)
	}
	log := proxy.NewLog(cmd.ErrOrStderr())
	log.Style = flags.logStyle
	defer log.Close()
	if len(command) > 0 {
		flags.call.Advise(log.Writer())
	}
	transport, release, err := flags.transport(log.Warnings.Writer())
	if err != nil {
		return err
	}
	defer release()
	var view *admin.Admin
	if plan.admin != "" {
		if view, transport.Policy, err = admin.New(transport.Policy); err != nil {
			return err
		}
	}

	// The clients must not lose the proxy because its log has lost its reader. To
	// ignore the signal instead would pass that on to the command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	// A service must catch signals from the moment that it says it is ready.
	stop := make(chan os.Signal, 2)
	if len(command) == 0 {
		signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
		defer signal.Stop(stop)
	}

	plan.Transport, plan.Log = transport, log
	s, err := startServing(plan, view)
	if err != nil {
		return err
	}
	defer s.close()
	for _, hint := range plan.hints(s.urls, flags.env) {
		log.Print(hint)
	}
	defer s.proxy.Summarize()

	if len(command) > 0 {
		log.Flush() // before the command's own lines
		return plan.run(cmd, s)
	}
	select {
	case err = <-s.failed:
	case <-stop:
		if view != nil {
			view.Draining()
		}
		log.Print("stopping once the requests in flight have finished; a second signal cuts them")
		err = s.drain(stop, flags.drainTimeout)
	}
	if err != nil {
		log.Warnings.Print(err) // and not by main, which a full pipe would block
		return exit.Silently(exit.Failure)
	}
	return nil
}
