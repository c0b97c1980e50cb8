package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestTheDemoCompilesOnlyOneOutsideModule(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output()
	modules := slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	if want := []string{"github.com/bide-go/bide", "github.com/bide-go/bide/cmd/bide", "github.com/dunglas/httpsfv"}; !slices.Equal(modules, want) {
		t.Errorf("the modules are %q, want %q; error %v", modules, want, err)
	}
}
