package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSaveReplacesOnlyItsOwnSection(t *testing.T) {
	const (
		head = "Prose.\n<!-- begin cost -->\nkept\n<!-- end cost -->\n<!-- begin herd -->"
		tail = "<!-- end herd -->\nMore prose.\n"
	)
	dir := t.TempDir()
	path := filepath.Join(dir, "benchmarks.md")
	if err := os.WriteFile(path, []byte(head+"\nold\n"+tail), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if err := (report{"new\n", "<svg/>"}).save(dir, "herd"); err != nil {
			t.Fatal(err)
		}
	}
	if err := (report{markdown: "lost\n"}).save(dir, "outage"); err == nil || !strings.Contains(err.Error(), "<!-- begin outage -->") {
		t.Errorf("without markers, got %v", err)
	}
	if got := string(must(os.ReadFile(path))); got != head+"\n\nnew\n\n"+tail {
		t.Errorf("the page is:\n%s", got)
	}
	if got := string(must(os.ReadFile(filepath.Join(dir, "herd.svg")))); got != "<svg/>" {
		t.Errorf("the picture is %q", got)
	}
}

func TestThePageHasMarkersForEverySection(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(docsDir)))
	for _, s := range sections {
		check(t, report{}.save(dir, s.name))
	}
}

func TestSectionsAreChosenByName(t *testing.T) {
	if got := must(choose(nil)); len(got) != len(sections) {
		t.Errorf("no names chose %d sections", len(got))
	}
	if got := must(choose([]string{"herd", "cost"})); len(got) != 2 || got[0].name != "cost" || got[1].name != "herd" {
		t.Errorf("chose %v", got)
	}
	if _, err := choose([]string{"herd", "-write"}); err == nil || !strings.Contains(err.Error(), `"-write"`) {
		t.Errorf("a flag after a name got %v", err)
	}
}
