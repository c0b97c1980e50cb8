package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/status"
)

// statusTimeout bounds the whole of a look at a store or a proxy.
const statusTimeout = 30 * time.Second

type statusFlags struct {
	store         *callflags.Flags
	proxy, forget string
	json          bool
}

func newStatusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status [flags]",
		Short: "Show the limits that bide has found, and who waits for them",
		Example: `  bide status
  bide status --proxy 9090 --json
  bide status --forget api.example.com`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	set := cmd.Flags()
	f.store = callflags.AddStore(set)
	set.StringVar(&f.proxy, "proxy", "", "ask the running proxy whose --admin listener is at `[HOST:]PORT`")
	set.StringVar(&f.forget, "forget", "", "forget the limits with this `ID|HOST|KEY`, or \"all\"; running commands forget them too")
	set.BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

func (f *statusFlags) run(cmd *cobra.Command) error {
	set := cmd.Flags()
	switch {
	case set.Changed("proxy") && f.proxy == "", set.Changed("forget") && f.forget == "":
		return exit.Usagef("--proxy and --forget cannot be empty")
	case f.proxy != "" && set.Changed("store"):
		return exit.Usagef("--proxy cannot go with --store")
	case f.proxy != "" && f.forget != "":
		return exit.Usagef("--forget cannot go with --proxy: forget the limit in the proxy's store, and the proxy follows")
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), statusTimeout)
	defer cancel()
	limits, err := f.limits(ctx)
	if err != nil {
		return err
	}
	return f.print(cmd.OutOrStdout(), limits)
}

// limits returns those to show, or those that were forgotten.
func (f *statusFlags) limits(ctx context.Context) ([]status.Limit, error) {
	if f.proxy != "" {
		return status.OfProxy(ctx, f.proxy)
	}
	store, err := f.store.OpenStore()
	if err != nil {
		return nil, err
	}
	defer store.Close()
	if f.forget != "" {
		return status.Forget(ctx, store, f.forget)
	}
	return status.OfStore(ctx, store)
}

func (f *statusFlags) print(w io.Writer, limits []status.Limit) error {
	switch {
	case f.forget != "" && f.forget != "all" && len(limits) == 0:
		return errors.New("no limit has that ID, host or key; `bide status` lists them")
	case f.json:
		return json.NewEncoder(w).Encode(limits)
	case f.forget != "":
		_, err := fmt.Fprintf(w, "Forgot %s.\n", english.Plural(len(limits), "limit", ""))
		return err
	}
	return status.Print(w, limits)
}
