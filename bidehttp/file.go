package bidehttp

import (
	"errors"
	"io"
	"io/fs"
	"math"
)

// A file is a request body that is read in place.
type file interface {
	io.ReaderAt
	io.Seeker
}

// fileSize is 0 for a body with no Stat. It reports false for a pipe or a device, which has
// the methods of a file and cannot be read twice.
func fileSize(f file) (size int64, regular bool) {
	s, ok := f.(interface{ Stat() (fs.FileInfo, error) })
	if !ok {
		return 0, true
	}
	info, err := s.Stat()
	if err != nil {
		return 0, false
	}
	return info.Size(), info.Mode().IsRegular()
}

// fileReader returns a function that reads body from the offset that it has now; nil if body
// is no file. Closing its readers leaves body open.
func fileReader(body io.Reader) func() (io.ReadCloser, error) {
	f, ok := body.(file)
	if !ok {
		return nil
	}
	size, regular := fileSize(f)
	start, err := f.Seek(0, io.SeekCurrent)
	if !regular || err != nil {
		return nil
	}
	return func() (io.ReadCloser, error) {
		// Without a ContentLength, nothing else would notice a partial resend.
		if now, _ := fileSize(f); now < size {
			return nil, errors.New("the file has shrunk, or is closed")
		}
		return io.NopCloser(io.NewSectionReader(f, start, math.MaxInt64-start)), nil
	}
}
