package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// A report is what a section found.
type report struct {
	markdown string
	picture  string // an SVG image named after the section; may be empty
}

// save puts r in the docs under dir, between the markers of the named section.
func (r report) save(dir, name string) error {
	path := filepath.Join(dir, "benchmarks.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	begin, end := "<!-- begin "+name+" -->", "<!-- end "+name+" -->"
	before, rest, _ := strings.Cut(string(page), begin)
	_, after, ok := strings.Cut(rest, end)
	if !ok {
		return fmt.Errorf("%s has no %s followed by %s", path, begin, end)
	}
	if r.picture != "" {
		if err := os.WriteFile(filepath.Join(dir, name+".svg"), []byte(r.picture), 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(before+begin+"\n\n"+r.markdown+"\n"+end+after), 0o644)
}

// table takes its heading from the first row. The first words columns are
// aligned left, and the rest right, as figures.
func table(words int, rows [][]string) string {
	var text strings.Builder
	for i, row := range rows {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&text, "|%s%s\n", strings.Repeat("---|", words), strings.Repeat("---:|", len(row)-words))
		}
	}
	return text.String()
}

// machine is the line under figures that depend on it.
func machine() string {
	cpu := "an unknown processor"
	info, _ := os.ReadFile("/proc/cpuinfo") // which only Linux has
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		cpu = string(match[1])
	}
	return fmt.Sprintf("\nOn %d cores of %s, %s/%s, %s.\n", runtime.GOMAXPROCS(0), cpu, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

// A series holds the figures of several runs.
type series []float64

func (s series) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1)+0.5)]
}

func (s series) median() float64 { return s.quantile(0.5) }
