package bide_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// filesNamed returns the text of each file in the repository whose name ends so.
func filesNamed(t *testing.T, suffix string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && (d.Name() == ".git" || d.Name() == "node_modules"):
			return fs.SkipDir
		case strings.HasSuffix(path, suffix):
			text, err := os.ReadFile(path)
			files[path] = strings.ReplaceAll(string(text), "\r\n", "\n")
			return err
		}
		return nil
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("%d files end in %s: %v", len(files), suffix, err)
	}
	return files
}

var (
	indentation = regexp.MustCompile(`(?m)^[ \t]+`)
	goBlock     = regexp.MustCompile("(?s)```go\n(.*?)```")
	anyBlock    = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
)

// Code in the docs is compiled and run, because each block is a piece of a test.
func TestEveryGoBlockInTheDocsIsFromATest(t *testing.T) {
	var tests []string
	for _, text := range filesNamed(t, "_test.go") {
		tests = append(tests, indentation.ReplaceAllString(text, ""))
	}
	for path, text := range filesNamed(t, ".md") {
		for _, match := range goBlock.FindAllStringSubmatch(text, -1) {
			block := "\n" + indentation.ReplaceAllString(match[1], "")
			if !slices.ContainsFunc(tests, func(test string) bool { return strings.Contains(test, block) }) {
				t.Errorf("%s has a block that is in no test:\n%s", path, match[1])
			}
		}
	}
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	pages := filesNamed(t, ".md")
	for path, text := range pages {
		for _, match := range link.FindAllStringSubmatch(anyBlock.ReplaceAllString(text, ""), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			isAnchor := func(h []string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), isAnchor) {
				t.Errorf("%s links to %s, which does not exist", path, match[1])
			}
		}
	}
}
