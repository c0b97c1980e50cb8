package fetch

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// Waiting for the disk takes longer than fetching a small file, so a long list leaves
// those for the system to write out, as curl leaves all.
const (
	longList  = 100
	smallFile = 1 << 20
)

// A download is a body on its way to a regular file. It is written to a temporary
// file that takes the name once it is whole, except under -C -, where the part that
// has arrived is left for the next run.
type download struct {
	job     *job
	path    string
	old     fs.FileInfo // the regular file that had the name; nil for none
	file    *os.File
	inPlace bool // file is the one at path
	added   bool // this run has written to it
	// overwrites says that the temporary file is to be copied into the old one, since
	// another file could not have its place or its owner.
	overwrites bool
}

// startDownload sets the job's count of bytes written to what -C - finds in the file.
func (j *job) startDownload() (destination, error) {
	d := &download{job: j, path: j.place.path}
	old, err := os.Lstat(d.path)
	switch {
	case err != nil || d.namedByServer():
	case old.IsDir():
		return nil, d.explain(errors.New("a folder has that name"))
	case old.Mode().IsRegular():
		d.old = old
	}

	d.inPlace = j.flags.continues && j.sum == "" && (d.old != nil || err != nil)
	if d.inPlace {
		d.file, err = os.OpenFile(d.path, os.O_WRONLY|os.O_CREATE, 0o666)
	} else {
		err = d.createTemp()
	}
	switch {
	case err != nil:
	case d.inPlace:
		j.written, err = d.file.Seek(0, io.SeekEnd)
	case j.flags.continues && d.old != nil:
		j.written, err = d.copyOld()
	}
	return d, d.explain(err)
}

func (d *download) createTemp() (err error) {
	temp, dir := &d.job.temp, filepath.Dir(d.path)
	if d.old == nil {
		d.file, err = temp.create(dir, 0o666)
		return err
	}
	d.file, err = temp.create(dir, 0o600)
	if err != nil && d.oldIsWritable() {
		d.overwrites = true
		d.file, err = temp.create(os.TempDir(), 0o600)
		return err
	}
	if err != nil {
		return err
	}
	d.file.Chmod(d.old.Mode().Perm()) //nolint:errcheck // Not every file system has modes.
	d.overwrites = copyOwner(d.file, d.old) != nil && d.oldIsWritable()
	return nil
}

func (d *download) oldIsWritable() bool {
	old, err := os.OpenFile(d.path, os.O_WRONLY, 0)
	return err == nil && old.Close() == nil
}

func (d *download) copyOld() (int64, error) {
	old, err := os.Open(d.path)
	if err != nil {
		return 0, err
	}
	defer old.Close()
	return io.Copy(d.file, old)
}

func (d *download) Write(p []byte) (int, error) {
	d.added = true
	n, err := d.file.Write(p)
	return n, d.explain(err)
}

func (d *download) rewind(size int64) error {
	// What was there stays until there is something better. But a part that is known to be
	// of another version must not be left for the next run to continue.
	if d.inPlace && !d.added {
		d.close()
		d.inPlace = false
		return d.explain(d.createTemp())
	}
	_, err := d.file.Seek(size, io.SeekStart)
	return d.explain(cmp.Or(err, d.file.Truncate(size)))
}

func (d *download) contents() io.Reader { return io.NewSectionReader(d.file, 0, math.MaxInt64) }

// finish gives the file its name.
func (d *download) finish() (err error) {
	if !d.overwrites {
		err = d.syncAndClose(d.file)
	}
	if err == nil && !d.inPlace && !d.overwrites {
		err = d.rename()
		d.overwrites = d.old != nil && errors.Is(err, syscall.EBUSY) // it is mounted, as in a container
	}
	if d.overwrites {
		err = d.job.temp.uninterrupted(d.overwrite)
	}
	if err == nil {
		d.job.file = d.path
	}
	return d.explain(err)
}

// syncAndClose keeps a crash from leaving the name on content that never reached the disk.
func (d *download) syncAndClose(f *os.File) (err error) {
	if len(d.job.list) <= longList || d.job.written >= smallFile {
		err = f.Sync()
	}
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		err = nil // this file system has no such thing
	}
	return cmp.Or(err, f.Close())
}

// overwrite writes what is past the old end first, so that a full disk leaves the old content.
func (d *download) overwrite() error {
	from, err := os.Open(d.file.Name())
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(d.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer to.Close()
	copyRange := func(start, end int64) error {
		_, err := io.Copy(io.NewOffsetWriter(to, start), io.NewSectionReader(from, start, end-start))
		return err
	}
	size := d.job.written
	shared := min(size, d.old.Size())
	if err := copyRange(shared, size); err != nil {
		return cmp.Or(err, to.Truncate(shared))
	}
	return cmp.Or(copyRange(0, shared), to.Truncate(size), d.syncAndClose(to))
}

func (d *download) namedByServer() bool { return d.job.flags.serverNames && d.job.place.fromURL }

// serverNaming is held from the look at a name that -J gives until the file has it.
var serverNaming sync.Mutex

// rename lets no server choose which file to replace.
func (d *download) rename() error {
	var name string
	if d.namedByServer() {
		name = dispositionName(d.job.response.Header)
	}
	if name != "" {
		serverNaming.Lock()
		defer serverNaming.Unlock()
		d.path = filepath.Join(filepath.Dir(d.path), name)
		if _, err := os.Lstat(d.path); err == nil {
			return errors.New("it exists, and -J replaces no file")
		}
	}
	if err := os.Rename(d.file.Name(), d.path); err != nil {
		return err
	}
	d.job.temp.forget(d.file)
	d.file = nil
	return nil
}

func (d *download) close() {
	switch {
	case d.file == nil:
	case d.inPlace:
		info, err := d.file.Stat() // which fails once the file is finished
		d.file.Close()
		if err == nil && info.Size() == 0 && d.old == nil {
			os.Remove(d.path)
		}
	default:
		d.job.temp.remove(d.file)
	}
}

func (d *download) explain(err error) error { return cannotWrite(d.path, err) }
