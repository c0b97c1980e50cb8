//go:build unix && !linux

package run

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// fionread is FIONREAD of <sys/filio.h>, which package unix lacks.
const fionread = 0x4004667f

// A sharedPipe is given to the command itself, as these systems cannot copy from a pipe
// without taking from it. Its time of access shows whether the command has read it.
type sharedPipe struct {
	fileInput
	pipe     *os.File
	accessed unix.Timespec
}

func newPipeInput(file *os.File) input {
	return sharedPipe{fileInput{file: file}, file, lastAccess(file)}
}

func (in sharedPipe) lost() error {
	if lastAccess(in.pipe) != in.accessed {
		return errors.New("it is a pipe, and has been read; redirect it from a file, or from /dev/null")
	}
	return nil
}

func lastAccess(file *os.File) unix.Timespec {
	var info unix.Stat_t
	_ = unix.Fstat(descriptor(file), &info) // newInput has done the same
	return info.Atim
}
