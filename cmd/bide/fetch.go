package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/fetch"
)

func newFetchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fetch [flags] URL...",
		Short: "Fetch URLs, waiting as long as the server asks",
		Long: `Fetch URLs, waiting as long as the server asks. Requests to one server queue
together for its rate limit, redirects are followed, and a cut download resumes.
Bodies go to standard output in the order given. Most curl lines work as they are.

Exit codes:
   0  every URL was fetched whole
   1  a local fault, such as a file that cannot be written
   2  a usage error; nothing was sent
   7  a network error, or a body that is incomplete or has the wrong checksum
  22  a final HTTP error
  75  rate limited: try later`,
		Example: `  bide fetch -o go.tar.gz https://example.com/go.tar.gz
  bide fetch --input urls.txt --parallel 8 --rate 20/s --output-dir downloads
  bide fetch --wait 60s http://localhost:8080/health
  bide fetch -fsSL -H @auth.txt -d @order.json https://example.com/orders`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := fetch.AddFlags(cmd.Flags(), version())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return exit.Interruptible(cmd.Context(), func(ctx context.Context) error { return fetch.Run(ctx, flags) })
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return fetch.ExplainCurlFlag(err) })
	cobra.CheckErr(cmd.MarkFlagDirname("output-dir"))
	return cmd
}
