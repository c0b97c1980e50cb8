package main

import (
	"slices"
	"strings"
	"testing"
)

func BenchmarkGeneric(b *testing.B)   { benchmark(b, "Generic") }
func BenchmarkGET(b *testing.B)       { benchmark(b, "GET") }
func BenchmarkPOST(b *testing.B)      { benchmark(b, "POST") }
func BenchmarkRealistic(b *testing.B) { benchmark(b, "Realistic") }
func BenchmarkParallel(b *testing.B)  { benchmark(b, "Parallel") }

func benchmark(b *testing.B, name string) {
	all := workloads()
	w := all[slices.IndexFunc(all, func(w workload) bool { return w.name == name })]
	// -bench takes a regular expression, in which a slash parts the levels.
	plain := strings.NewReplacer("/", "-", " (", "-", ")", "", " ", "-")
	for _, c := range w.candidates {
		b.Run(plain.Replace(c.name), func(b *testing.B) {
			b.ReportAllocs()
			w.repeat(b, c, b)
		})
	}
}

func TestEveryWorkloadSucceedsThroughEveryLibrary(t *testing.T) {
	for _, w := range workloads() {
		for _, c := range w.candidates {
			if !c.call() {
				t.Errorf("%s failed through %s", w.name, c.name)
			}
		}
	}
}

func TestTheCostTableLeavesAGapWhereALibraryDoesNotApply(t *testing.T) {
	costOf := func(library string, allocs float64, times ...float64) cost {
		return cost{library, times, series{allocs}}
	}
	got := costTable([]workload{{name: "A"}, {name: "B"}}, [][]cost{
		{costOf("both", 2, 8, 9, 10, 11, 99)},
		{costOf("one", 1, 5), costOf("both", 3, 1, 18, 20, 22, 23)},
	})
	if want := "| both | 10/2 | 20/3 |\n| one |  | 5/1 |\n\nTurns typically differ by ±10%."; !strings.Contains(got, want) {
		t.Errorf("got:\n%s", got)
	}
}
