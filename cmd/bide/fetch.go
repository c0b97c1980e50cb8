package main

import (
	"context"
	"io"
	"log"
	"net/http"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/fetch"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
)

const fetchHelp = `Fetch URLs, waiting as long as the server asks. Requests to one server queue
together for its rate limit, redirects are followed, and a cut download resumes.
Bodies go to standard output in the order given. Most curl lines work as they are.

Exit codes:
   0  every URL was fetched whole
   1  a local fault, such as a file that cannot be written
   2  a usage error; nothing was sent
   7  a network error, or a body that is incomplete or has the wrong checksum
  22  a final HTTP error
  75  rate limited: try later`

const fetchExamples = `  bide fetch -o go.tar.gz https://example.com/go.tar.gz
  bide fetch --input urls.txt --parallel 8 --rate 20/s --output-dir downloads
  bide fetch --wait 60s http://localhost:8080/health
  bide fetch -fsSL -H @auth.txt -d @order.json https://example.com/orders`

func newFetchCommand() *cobra.Command {
	var f fetchFlags
	cmd := &cobra.Command{
		Use:               "fetch [flags] URL...",
		Short:             "Fetch URLs, waiting as long as the server asks",
		Long:              fetchHelp,
		Example:           fetchExamples,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.settle(cmd.Flags(), args); err != nil {
				return exit.Usagef("%w", err)
			}
			return exit.Interruptible(cmd.Context(), func(ctx context.Context) error { return f.run(ctx, cmd.Flags()) })
		},
	}
	f.add(cmd.Flags())
	cmd.SetFlagErrorFunc(explainCurlFlag)
	cobra.CheckErr(cmd.MarkFlagDirname("output-dir"))
	return cmd
}

func (f *fetchFlags) run(ctx context.Context, set *pflag.FlagSet) error {
	// The Transport copies this one. Given a Base, it could not replace a silent
	// HTTP/2 connection.
	base := http.DefaultTransport.(*http.Transport)
	if err := f.connection.apply(base); err != nil {
		return exit.Usagef("%w", err)
	}
	log.SetOutput(io.Discard) // net/http logs what a server sends out of turn
	display := progress.New(os.Stdout, os.Stderr, f.level())
	defer display.Close()

	f.call.Advise(display)
	transport, release, err := f.call.Transport(display, bide.OnEvent(display.Observe))
	if err != nil {
		return err
	}
	defer release()
	transport.IdleTimeout, transport.MinSpeed, transport.DisableResume = f.idleTimeout, int64(f.speedLimit), f.noResume
	// Unasked, the idle timeout cuts short neither a time that the user gave for the
	// answer, nor a write that could not be sent again.
	base.ResponseHeaderTimeout = f.idleTimeout
	waitForHeaders := func() {
		if !slices.ContainsFunc([]string{"idle-timeout", "speed-time", "speed-limit"}, set.Changed) {
			base.ResponseHeaderTimeout = 0
		}
	}
	if set.Changed("attempt-timeout") || set.Changed("max-time") {
		waitForHeaders()
	}
	// A service that is starting may ask for a pause that outlasts --wait. Polls go
	// through the gate only if the user has named a limit.
	if f.options.Wait > 0 && !set.Changed("rate") && !set.Changed("store") {
		transport.DisableGate = true
	}

	return fetch.Run(ctx, f.options, fetch.Env{
		Transport: transport, IfUnrepeatable: waitForHeaders,
		Limits: f.call.Limits(), Display: display, Stdin: os.Stdin, Stdout: os.Stdout,
	})
}

func (f *fetchFlags) level() progress.Level {
	switch {
	case !f.silent && !f.noProgress:
		return progress.Everything
	case f.showError || !f.silent:
		return progress.OnlyErrors
	}
	return progress.Nothing
}
