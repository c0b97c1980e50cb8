package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
	"github.com/bide-go/bide/cmd/bide/internal/termtext"
)

// unlabelled stands for the URL of an entry that does not record it.
const unlabelled = "(URL not recorded)"

func newCacheCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cache",
		Short: "Show or mend the proxy's cache folder",
		Long: `Cache shows how much the folder of "bide proxy --cache-dir" holds for each host.
It and its commands are safe to run while proxies use the folder.`,
		Example: `  bide cache --cache-dir ~/.cache/bide
  bide cache drop --cache-dir ~/.cache/bide https://registry.example.com/left-pad
  bide cache prune --cache-dir ~/.cache/bide --unused 720h --cache-size 2GiB`,
		Args: cobra.NoArgs,
	}
	list := &cobra.Command{Use: "list", Short: "List the entries, the least recently used first", Args: cobra.NoArgs}
	drop := &cobra.Command{Use: "drop URL...", Short: "Drop every entry for an upstream's URL; a * at its end stands for any rest", Args: cobra.MinimumNArgs(1)}
	cmd.AddCommand(inCacheDir(list, listCache), inCacheDir(drop, dropFromCache), newPruneCommand())
	return inCacheDir(cmd, showCache)
}

// inCacheDir makes cmd run on the folder that its flag names.
func inCacheDir(cmd *cobra.Command, run func(cmd *cobra.Command, dir *cache.Dir, args []string) error) *cobra.Command {
	flag := cmd.Flags().String("cache-dir", "", "the cache's `DIR` (default $BIDE_CACHE_DIR)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, err := expandCacheDir(cmp.Or(*flag, strings.TrimSpace(os.Getenv("BIDE_CACHE_DIR"))))
		switch {
		case err != nil:
			return err
		case path == "":
			return exit.Usagef("name the folder with --cache-dir or BIDE_CACHE_DIR")
		case !cache.Exists(path):
			return fmt.Errorf("%s holds no cache", path)
		}
		faults := make(chan error, 1)
		dir, err := cache.Open(path, math.MaxInt64, func(err error) {
			select {
			case faults <- err:
			default: // the first says enough
			}
		})
		if err != nil {
			return err
		}
		err = run(cmd, dir, args)
		dir.Close()
		close(faults)
		return errors.Join(err, <-faults)
	}
	return cmd
}

// A cacheTotal counts some entries.
type cacheTotal struct {
	entries int
	size    int64
}

func (t cacheTotal) plus(f cache.File) cacheTotal { return cacheTotal{t.entries + 1, t.size + f.Size} }

func (t cacheTotal) String() string {
	return english.Plural(t.entries, "entry", "entries") + ", " + humanize.IBytes(uint64(t.size))
}

func showCache(cmd *cobra.Command, dir *cache.Dir, _ []string) error {
	var all cacheTotal
	hosts := map[string]cacheTotal{}
	for _, f := range dir.Files() {
		_, rest, _ := strings.Cut(dir.Label(f), "://")
		host, _, _ := strings.Cut(rest, "/")
		all, hosts[host] = all.plus(f), hosts[host].plus(f)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		fmt.Fprintf(table, "%s\t%v\n", termtext.Escape(cmp.Or(host, unlabelled)), hosts[host])
	}
	fmt.Fprintf(table, "total\t%v\n", all)
	return table.Flush()
}

func listCache(cmd *cobra.Command, dir *cache.Dir, _ []string) error {
	for _, f := range dir.Files() {
		label := termtext.Escape(cmp.Or(dir.Label(f), unlabelled))
		if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s  %8s  %s\n", f.Used.Format(time.DateTime), humanize.IBytes(uint64(f.Size)), label); err != nil {
			return err
		}
	}
	return nil
}

func dropFromCache(cmd *cobra.Command, dir *cache.Dir, args []string) error {
	var urls []*url.URL
	for i, arg := range args {
		u, err := url.Parse(strings.TrimSpace(arg))
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return exit.Usagef("argument %d is not a URL that starts with http:// or https://", i+1)
		}
		urls = append(urls, u)
	}
	dropped := share.Drop(dir, urls)
	if dropped == 0 {
		return errors.New(`nothing is cached for that; give the upstream's URL, as "bide cache list" shows it`)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), "dropped", english.Plural(dropped, "entry", "entries"))
	return err
}

func newPruneCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "prune", Short: "Drop the least recently used entries", Args: cobra.NoArgs}
	limit := cacheSize(share.DefaultDirSize)
	cmd.Flags().Var(&limit, "cache-size", "leave no more than this; 0 empties the cache")
	unused := cmd.Flags().Duration("unused", 0, "also drop what has not been used for this long")
	return inCacheDir(cmd, func(cmd *cobra.Command, dir *cache.Dir, _ []string) error {
		if *unused < 0 {
			return exit.Usagef("--unused must not be negative")
		}
		var kept, dropped cacheTotal
		full := false
		for _, f := range slices.Backward(dir.Files()) {
			full = full || kept.size+f.Size > int64(limit) || *unused > 0 && time.Since(f.Used) > *unused
			if !full {
				kept = kept.plus(f)
			} else {
				dir.RemoveFile(f)
				dropped = dropped.plus(f)
			}
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "dropped %v; kept %v\n", dropped, kept)
		return err
	})
}
