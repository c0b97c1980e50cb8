package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

// addCacheFlags declares the proxy's flags that set limits. Call [settleCacheFlags]
// once they have been read.
func addCacheFlags(set *pflag.FlagSet, limits *share.Limits) {
	*limits = share.DefaultLimits()
	set.StringVar(&limits.Dir, "cache-dir", "", "keep the cache in `DIR`, and serve from it while an upstream is down")
	set.Var((*cacheSize)(&limits.Size), "cache-size", "the most that the cache holds, by default "+humanize.IBytes(share.DefaultDirSize)+" with --cache-dir; 0 turns it off")
	set.Var((*cacheSize)(&limits.EntrySize), "cache-entry-size", "the largest body that is cached, by default any with --cache-dir")
	set.DurationVar(&limits.TTL, "cache-ttl", limits.TTL, "how long a reply that states no lifetime is fresh")
	set.DurationVar(&limits.MaxStale, "max-stale", limits.MaxStale, "the oldest reply that may stand in during an outage; 0 is none")
}

// settleCacheFlags checks limits, and sets the defaults that depend on --cache-dir.
func settleCacheFlags(set *pflag.FlagSet, limits *share.Limits) (err error) {
	if limits.Dir, err = expandCacheDir(limits.Dir); err != nil {
		return err
	}
	if limits.Dir != "" && !set.Changed("cache-size") {
		limits.Size = share.DefaultDirSize
	}
	if limits.Dir != "" && limits.Size > 0 && !set.Changed("cache-entry-size") {
		limits.EntrySize = limits.Size
	}
	switch {
	case limits.TTL < 0:
		return errors.New("--cache-ttl must not be negative")
	case limits.MaxStale < 0:
		return errors.New("--max-stale must not be negative")
	case limits.Dir == "" && limits.EntrySize > share.MaxEntrySize:
		return fmt.Errorf("--cache-entry-size must be at most %s without --cache-dir", humanize.IBytes(share.MaxEntrySize))
	}
	return nil
}

// expandCacheDir expands "~/", as no shell does in a CI job's variables or after --cache-dir=.
func expandCacheDir(dir string) (string, error) {
	below, ok := strings.CutPrefix(dir, "~/")
	if !ok {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("--cache-dir: %w", err)
	}
	return filepath.Join(home, below), nil
}

// cacheSize is the value of a flag that takes a size, such as 64MiB.
type cacheSize int64

func (s *cacheSize) Set(text string) error {
	n, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || n > math.MaxInt64 {
		return errors.New("needs a size, such as 64MiB")
	}
	*s = cacheSize(n)
	return nil
}

func (s *cacheSize) String() string { return humanize.IBytes(uint64(*s)) }

func (*cacheSize) Type() string { return "size" }
