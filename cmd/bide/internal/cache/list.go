package cache

import (
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

// A File is an entry as the folder lists it.
type File struct {
	// Size is the room that it takes on disk.
	Size int64
	Used time.Time

	name string
}

// Exists reports whether dir has been opened as a cache.
func Exists(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, layout))
	return err == nil && info.IsDir()
}

// Files lists the entries, the least recently used first.
func (d *Dir) Files() (files []File) {
	for i := range math.MaxUint8 + 1 {
		folder := Key{Group: [16]byte{byte(i)}}.folder()
		if info, err := d.root().Lstat(folder); err != nil || !info.IsDir() {
			continue
		}
		entries, err := os.ReadDir(filepath.Join(d.path, folder))
		_ = d.fault(err)
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil {
				files = append(files, File{weight(info.Size()), info.ModTime(), path.Join(folder, entry.Name())})
			}
		}
	}
	slices.SortFunc(files, func(a, b File) int { return a.Used.Compare(b.Used) })
	return files
}

// Label returns what was given to [Writer.Commit], and does not count as a use. It is
// empty for an entry that is damaged, or in the first format.
func (d *Dir) Label(f File) string {
	file, err := d.open(f.name, os.O_RDONLY)
	if err != nil {
		return ""
	}
	defer file.Close()
	e := &Entry{name: f.name}
	_, _ = e.read(file) // it sets the label only if that checks
	return e.label
}

// RemoveFile removes a listed entry, if it is still there.
func (d *Dir) RemoveFile(f File) { d.remove(f.name) }
