// Command bench measures bide beside other retry libraries, and prints the
// tables of docs/benchmarks.md.
//
// Usage, from the root of a checkout:
//
//	go run -C bench . [-write] [section...]
//
// With -write it also puts the tables in that page, and redraws docs/gauntlet.svg.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// The checkout's folders, as seen from this module's.
const (
	rootDir = ".."
	docsDir = "../docs"
)

// A section is one experiment, and the part of the page that holds its figures.
type section struct {
	name  string
	run   func(context.Context, *testing.T) report
	timed bool // its figures depend on the machine
}

// A report is what a section found.
type report struct {
	markdown string
	picture  string // an SVG image named after the section; may be empty
}

// Cost goes first, while the heap is small and nothing else runs.
var sections = []section{
	{"cost", costSection, true},
	{"gauntlet", gauntletSection, false},
	{"herd", herdSection, true},
	{"outage", outageSection, false},
	{"hedge", hedgeSection, false},
	{"behaviour", behaviourSection, false},
	{"download", downloadSection, true},
	{"fetch", fetchSection, true},
}

func main() {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	write := flags.Bool("write", false, "rewrite the figures in docs/benchmarks.md, and redraw docs/gauntlet.svg")
	flags.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: go run -C bench . [-write] [section...]\nsections: %s\n", sectionNames())
		flags.PrintDefaults()
	}
	_ = flags.Parse(os.Args[1:]) // it exits on an error
	chosen, err := choose(flags.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}

	// An interrupt must unwind, so that the download's files are removed.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	// Virtual time and the test servers need a *testing.T, so the command runs as one test.
	os.Args = os.Args[:1]
	testing.Main(nil, []testing.InternalTest{{Name: "bench", F: func(t *testing.T) {
		for _, s := range chosen {
			if ctx.Err() == nil {
				t.Run(s.name, func(t *testing.T) { s.publish(ctx, t, *write) })
			}
		}
		if !t.Failed() {
			os.Exit(0) // before "PASS" is printed
		}
	}}}, nil, nil)
}

// publish runs s and prints its report, and with write saves it too.
func (s section) publish(ctx context.Context, t *testing.T, write bool) {
	defer func() {
		if t.Skipped() {
			t.Fail() // to show which program is missing
		}
	}()
	fmt.Printf("## %s\n\n", s.name)
	r := s.run(ctx, t)
	if ctx.Err() != nil {
		t.Fatal(context.Cause(ctx)) // the figures of an interrupted run are false
	}
	if s.timed {
		r.markdown += machine() + "\n\n"
	}
	fmt.Print(r.markdown)
	if write {
		if err := save(docsDir, s.name, r); err != nil {
			t.Fatal(err)
		}
	}
}

// choose returns the named sections in the page's order; all, given no names.
func choose(names []string) ([]section, error) {
	for _, name := range names {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.name == name }) {
			return nil, fmt.Errorf("no section %q: give flags first, then any of %s", name, sectionNames())
		}
	}
	return slices.DeleteFunc(slices.Clone(sections), func(s section) bool {
		return len(names) > 0 && !slices.Contains(names, s.name)
	}), nil
}

func sectionNames() string {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	return strings.Join(names, ", ")
}

// save puts a section's report in the docs under dir.
func save(dir, name string, r report) error {
	path := filepath.Join(dir, "benchmarks.md")
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page, err := splice(string(old), name, r.markdown)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if r.picture != "" {
		if err := os.WriteFile(filepath.Join(dir, name+".svg"), []byte(r.picture), 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(page), 0o644)
}
