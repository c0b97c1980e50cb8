package fetch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

// A place is where one URL's body goes.
type place struct {
	kind    placeKind
	path    string
	given   string // the path before links were followed
	fromURL bool   // the name is the URL's, and -J may change it
}

type placeKind int

const (
	toStdout placeKind = iota // or, with --json, into the report
	toFile                    // a regular file, which appears when it is whole
	toDevice                  // a device, FIFO or descriptor, which must not be replaced
)

// planPlaces finds the place of each URL, and makes the folders.
func (b *batch) planPlaces() error {
	outputs := b.flags.outputs
	servesAll := len(outputs) == 1 && (outputs[0].text == "-" || outputs[0].text == os.DevNull)
	if len(outputs) > 0 && len(outputs) != len(b.list) && !servesAll {
		return exit.Usagef("each URL needs its own -o or -O, and there are %d for %d; or use --output-dir", len(outputs), len(b.list))
	}
	if b.flags.outputDir != "" {
		if err := os.MkdirAll(b.flags.outputDir, 0o777); err != nil {
			return exit.Usagef("--output-dir: %w", err)
		}
	}

	switch {
	case len(outputs) > 0:
		places, err := b.outputPlaces()
		b.places = func(i int) place { return places[min(i, len(places)-1)] }
		return err
	case b.flags.outputDir != "":
		names := fileNames(b.list)
		b.places = func(i int) place { return b.placeInFolder(names[i]) }
	default:
		b.places = func(int) place { return place{} }
	}
	return nil
}

// placeInFolder is for a name that the user did not choose. A link of that name is
// replaced, not followed, so no body leaves the folder.
func (b *batch) placeInFolder(name string) place {
	return place{kind: toFile, path: filepath.Join(b.flags.outputDir, name), fromURL: true}
}

func (b *batch) outputPlaces() ([]place, error) {
	places, taken := make([]place, len(b.flags.outputs)), map[string]bool{}
	for i, o := range b.flags.outputs {
		flag := "-o " + o.text
		if o.flag == "remote-name" {
			flag = fmt.Sprint("-O for URL ", i+1)
		}
		p, err := b.outputPlace(o, b.list[i])
		path, _ := filepath.Abs(p.path)
		switch {
		case err != nil:
			return nil, exit.Usagef("%s: %w", flag, err)
		case p.kind == toFile && taken[path] && (!p.fromURL || !b.flags.serverNames):
			return nil, exit.Usagef("%s: two URLs would overwrite each other", flag)
		}
		places[i], taken[path] = p, true
	}
	return places, nil
}

func (b *batch) outputPlace(o use, e entry) (place, error) {
	if o.flag == "remote-name" {
		name := remoteName(e.text)
		if name == "" && !b.flags.serverNames {
			return place{}, errors.New("the URL does not end in a file's name; use -o")
		}
		return b.placeInFolder(cmp.Or(name, namelessName)), nil
	}
	name := o.text
	if name == "" || name == "-" {
		return b.namedPlace(name)
	}
	if b.flags.outputDir != "" && !filepath.IsAbs(name) {
		name = filepath.Join(b.flags.outputDir, name)
	}
	if b.flags.createDirs {
		if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil { // curl's mode
			return place{}, err
		}
	}
	p, err := b.namedPlace(name)
	p.given = name
	return p, err
}

// namedPlace follows links, as the shell's > does, and gives a file its true path.
func (b *batch) namedPlace(name string) (place, error) {
	switch name {
	case "":
		return place{}, errors.New("needs a file's name")
	case "-":
		return place{}, b.checkStdoutIsFree()
	}

	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return newFilePlace(name)
	}
	stdout, _ := os.Stdout.Stat()
	switch {
	case err != nil:
		return place{}, cause(err)
	case info.IsDir():
		return place{}, errors.New("is a folder; use --output-dir")
	case name != os.DevNull && os.SameFile(info, stdout): // such as /dev/stdout
		return place{}, b.checkStdoutIsFree()
	case !info.Mode().IsRegular() || isDescriptor(name):
		return place{kind: toDevice, path: name}, nil
	}
	path, err := truePath(name)
	return place{kind: toFile, path: path}, err
}

func (b *batch) checkStdoutIsFree() error {
	if b.flags.json {
		return errors.New("--json needs standard output for its reports")
	}
	return nil
}

// isDescriptor reports whether name stands for a file that the shell has opened.
func isDescriptor(name string) bool {
	return name == "/dev/stderr" || strings.HasPrefix(name, "/dev/fd/") || strings.HasPrefix(name, "/proc/self/fd/")
}

func newFilePlace(name string) (place, error) {
	if _, err := os.Lstat(name); err == nil {
		return place{}, errors.New("is a link to a file that does not exist")
	}
	dir, base := filepath.Split(name)
	dir, err := truePath(cmp.Or(dir, "."))
	if err != nil {
		return place{}, errors.New("its folder does not exist")
	}
	return place{kind: toFile, path: filepath.Join(dir, base)}, nil
}

func truePath(name string) (string, error) {
	path, err := filepath.EvalSymlinks(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}
