package bidehttp

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
)

// A file is a request body that is read in place, from the offset that it had
// when the call began.
type file struct {
	io.ReaderAt
	start  int64
	stat   func() (fs.FileInfo, error) // nil if the body has no Stat
	size   int64                       // when the call began
	opened bool
}

func asFile(body io.Reader) (*file, bool) {
	r, ok := body.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil, false
	}
	f := &file{ReaderAt: r}
	// A pipe or a device has the methods of a file, and cannot be read twice.
	if s, ok := body.(interface{ Stat() (fs.FileInfo, error) }); ok {
		info, err := s.Stat()
		if err != nil || !info.Mode().IsRegular() {
			return nil, false
		}
		f.stat, f.size = s.Stat, info.Size()
	}
	var err error
	f.start, err = r.Seek(0, io.SeekCurrent)
	return f, err == nil
}

func (f *file) reader() (io.ReadCloser, error) {
	// Without a ContentLength, nothing else would notice a partial resend.
	if f.opened && f.stat != nil {
		if info, err := f.stat(); err != nil {
			return nil, err
		} else if info.Size() < f.size {
			return nil, errors.New("the file has shrunk")
		}
	}
	f.opened = true
	return io.NopCloser(io.NewSectionReader(f, f.start, math.MaxInt64-f.start)), nil
}

func (*file) govern(context.Context) {}
