package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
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
	p, err := flags.plan(command, cmd.ArgsLenAtDash())
	if err != nil {
		return exit.Usagef("%w", err)
	}
	p.Log = proxy.NewLog(cmd.ErrOrStderr(), p.logStyle)
	defer p.Log.Close()
	if len(command) > 0 {
		p.call.Advise(p.Log.Writer())
	}
	var release func()
	if p.Transport, release, err = p.transport(p.Log.Warnings.Writer()); err != nil {
		return err
	}
	defer release()

	// The clients must not lose the proxy because its log has lost its reader. To
	// ignore the signal instead would pass that on to the command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	// A service must catch signals from the moment that it says it is ready.
	stop := make(chan os.Signal, 2)
	if len(command) == 0 {
		signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
		defer signal.Stop(stop)
	}

	served, ports, err := p.serve()
	if err != nil {
		return err
	}
	defer served.Close()
	defer served.Summarize(p.forwards)
	p.logHints(ports)
	if len(command) > 0 {
		return p.runCommand(cmd, served, ports)
	}
	if err := p.runService(served, stop); err != nil {
		p.Log.Warnings.Print(err) // and not by main, which a full pipe would block
		return exit.Silently(exit.Failure)
	}
	return nil
}

// runService waits for a signal, and then for the requests in flight, until the timeout or
// another signal.
func (p *proxyPlan) runService(served *proxy.Proxy, stop <-chan os.Signal) error {
	select {
	case err := <-served.Failed():
		return err
	case <-stop:
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.drainTimeout)
	defer cancel()
	go func() {
		<-stop
		cancel()
	}()
	if err := served.Drain(ctx); err != nil {
		return errors.New("stopped with requests still in flight")
	}
	return nil
}
