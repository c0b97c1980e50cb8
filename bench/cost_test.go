package main

import (
	"slices"
	"strings"
	"testing"
	"time"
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
		b.Run(plain.Replace(c.String()), func(b *testing.B) {
			b.ReportAllocs()
			if w.parallel {
				benchmarkParallel(b, c)
				return
			}
			for b.Loop() {
				if err := c.call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func benchmarkParallel(b *testing.B, c candidate) {
	b.SetParallelism(callersPerCore)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := c.call(); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

func TestEveryWorkloadSucceedsThroughEveryLibrary(t *testing.T) {
	for _, w := range workloads() {
		costs, err := measure(t.Context(), w, 1, time.Millisecond)
		if err != nil {
			t.Fatalf("%s: %v", w.name, err)
		}
		if costs[0].library != libBare || costs[1].library != libBide {
			t.Errorf("%s starts with %v and %v, which the comparison relies on", w.name, costs[0].entry, costs[1].entry)
		}
	}
}

var sink *[64]byte

func TestMeasureCountsAllocationsForEachCall(t *testing.T) {
	twice := candidate{call: func() error {
		sink = new([64]byte)
		sink = new([64]byte)
		return nil
	}}
	costs, err := measure(t.Context(), workload{candidates: []candidate{twice}}, 3, 5*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	if got := costs[0].allocations(); got != 2 {
		t.Errorf("counted %d allocations, want 2", got)
	}
}

func TestAPeerIsCalledFasterOnlyBeyondTheNoise(t *testing.T) {
	costOf := func(library string, allocs float64, times ...float64) cost {
		return cost{entry: entry{library: library}, time: times, allocs: series{allocs}}
	}
	var p page
	compareCosts(&p, []cost{
		costOf(libBare, 0, 1, 1, 1, 1, 1),
		costOf(libBide, 2, 10, 11, 12, 13, 99),
		costOf("quick", 2, 5, 6, 7, 8, 99),
		costOf("near", 1, 9, 10, 11, 12, 13),
		costOf("slow", 3, 1, 20, 21, 22, 23),
	})
	want := "Faster than bide: quick.\n\nLevel with bide, within the noise: near.\n\nFewer allocations than bide: near.\n\n"
	if p.String() != want {
		t.Errorf("got:\n%s", &p)
	}
}
