package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/bide-go/bide/internal/store"
)

// A key's file is replaced in three steps: its draft is written, it is removed, and the draft
// takes its name. A rename over it would be one step, but makes ext4 wait for the disk, with
// the lock held. Between the last two steps, the draft stands for the file.
const draftSuffix = ".draft"

// maxFile is over the largest file that a gate writes. More is not read.
const maxFile = 4 * store.MaxFacts * store.MaxFactSize

var errDamaged = errors.New("damaged")

// load returns empty cells for a key that has no file, and beside an error.
func load(file string) (*store.Cells, error) {
	cells, err := read(file)
	if !errors.Is(err, fs.ErrNotExist) {
		return cells, err
	}
	cells, err = read(file + draftSuffix)
	if err == nil {
		return cells, nil
	}
	cells, err = read(file) // the draft may have just been renamed
	return cells, unlessMissing(err)
}

func read(file string) (*store.Cells, error) {
	empty := new(store.Cells)
	info, err := os.Lstat(file)
	if err != nil {
		return empty, err
	}
	damaged := fmt.Errorf("%s is %w", file, errDamaged)
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return empty, damaged
	}
	data, err := os.ReadFile(file) //nolint:gosec // The user names the folder.
	if err != nil {
		return empty, err
	}
	cells := new(store.Cells)
	if json.Unmarshal(data, cells) != nil || cells.Check() != nil {
		return empty, damaged
	}
	return cells, nil
}

// save needs the lock. It does not wait for the disk: what a power cut loses is soon learned again.
func save(file string, cells *store.Cells) error {
	draft := file + draftSuffix
	if err := clearDraft(file); err != nil {
		return err
	}
	life := cells.Life()
	if life == 0 {
		return remove(file)
	}
	data, err := json.Marshal(cells)
	if err != nil {
		return err
	}
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return errors.Join(err, remove(draft))
	}
	// A file is dated with its expiry, which saves the sweep from reading it.
	_ = os.Chtimes(draft, time.Time{}, time.Now().Add(life))
	if err := remove(file); err != nil {
		return err
	}
	return os.Rename(draft, file)
}

// clearDraft finishes or undoes the work of a writer that was killed.
func clearDraft(file string) error {
	draft := file + draftSuffix
	_, draftErr := read(draft)
	_, fileErr := os.Lstat(file)
	if draftErr == nil && errors.Is(fileErr, fs.ErrNotExist) {
		return os.Rename(draft, file)
	}
	return remove(draft)
}

func remove(file string) error { return unlessMissing(os.Remove(file)) }

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
