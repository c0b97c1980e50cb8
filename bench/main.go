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
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
)

// The checkout's folders, as seen from this module's.
const (
	rootDir = ".."
	docsDir = "../docs"
)

// A section is one experiment, and the part of the page that holds its figures.
type section struct {
	name string
	run  func(*testing.T) report
}

// Cost goes first, while the heap is small and nothing else runs.
var sections = []section{
	{"cost", costSection},
	{"gauntlet", gauntletSection},
	{"herd", herdSection},
	{"outage", outageSection},
	{"hedge", hedgeSection},
	{"behaviour", behaviourSection},
	{"fetch", fetchSection},
}

func main() {
	flags := flag.NewFlagSet("go run -C bench . [-write] [section...]", flag.ExitOnError)
	write := flags.Bool("write", false, "rewrite the figures in docs/benchmarks.md, and redraw docs/gauntlet.svg")
	_ = flags.Parse(os.Args[1:]) // it exits on an error
	chosen, err := choose(flags.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}

	// Virtual time and the test servers need a *testing.T, so each section runs as a test.
	var tests []testing.InternalTest
	for _, s := range chosen {
		tests = append(tests, testing.InternalTest{Name: s.name, F: func(t *testing.T) { s.publish(t, *write) }})
	}
	os.Args = []string{os.Args[0], "-test.benchtime=" + turnTime.String()}
	testing.Main(nil, tests, nil, nil)
}

// publish runs s and prints its report, and with write saves it too.
func (s section) publish(t *testing.T, write bool) {
	defer func() {
		if t.Skipped() {
			t.Fail() // to show which program is missing
		}
	}()
	r := s.run(t)
	fmt.Printf("## %s\n\n%s\n", s.name, r.markdown)
	if write {
		check(t, r.save(docsDir, s.name))
	}
}

// choose returns the named sections in the order in which they run; all, given no names.
func choose(names []string) (chosen []section, _ error) {
	var known []string
	for _, s := range sections {
		known = append(known, s.name)
		if len(names) == 0 || slices.Contains(names, s.name) {
			chosen = append(chosen, s)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no section %q: give flags first, then any of %v", name, known)
		}
	}
	return chosen, nil
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// must is for what cannot fail, such as settings that are constants of this program.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
