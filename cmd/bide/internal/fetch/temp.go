package fetch

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

// spoolMemory spares small bodies a file each.
const spoolMemory = 32 << 10

// tempFiles knows every temporary file of a run, so that an interrupt can remove
// them without waiting for their users. It is safe for concurrent use.
type tempFiles struct {
	mu    sync.Mutex
	files map[*os.File]struct{}
	over  bool
}

// create differs from [os.CreateTemp] in that the umask has its say on perm, as
// it should for a file that is to become a download.
func (t *tempFiles) create(dir string, perm fs.FileMode) (*os.File, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		return nil, fs.ErrClosed
	}
	// O_NONBLOCK does nothing to a regular file, but spares package os four calls to set and clear it.
	name := ".bide-" + strconv.FormatUint(rand.Uint64(), 16) + ".part"
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, perm)
	if err != nil {
		return nil, err
	}
	if t.files == nil {
		t.files = map[*os.File]struct{}{}
	}
	t.files[f] = struct{}{}
	return f, nil
}

// remove closes f, and deletes it.
func (t *tempFiles) remove(f *os.File) {
	f.Close()
	os.Remove(f.Name())
	t.forget(f)
}

func (t *tempFiles) forget(f *os.File) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.files, f)
}

// uninterrupted makes an interrupt wait for work.
func (t *tempFiles) uninterrupted(work func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		return fs.ErrClosed
	}
	return work()
}

// removeAll also refuses any later file.
func (t *tempFiles) removeAll() {
	t.mu.Lock()
	files := t.files
	t.files, t.over = nil, true
	t.mu.Unlock()
	for f := range files {
		t.remove(f)
	}
}
