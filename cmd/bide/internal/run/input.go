package run

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
)

// An input gives each attempt the same standard input, and takes no more of it than
// the attempts read.
type input interface {
	attach(cmd *exec.Cmd) error
	// detach ends the attempt's input. Its error means that the input was cut short.
	detach() error
	// lost says why another attempt could not get the same input. It is nil if one could.
	lost() error
}

func newInput(file *os.File) input {
	info, err := file.Stat()
	if err != nil {
		return deviceInput{file}
	}
	switch {
	case info.Mode()&fs.ModeNamedPipe != 0:
		return newPipeInput(file)
	case info.Mode()&fs.ModeSocket != 0:
		return newSocketInput(file)
	case info.Mode().IsRegular():
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			return fileInput{deviceInput{file}, start}
		}
	}
	return deviceInput{file}
}

// A deviceInput, such as a terminal, is left as it is.
type deviceInput struct{ file *os.File }

func (in deviceInput) attach(cmd *exec.Cmd) error {
	cmd.Stdin = in.file
	return nil
}

func (deviceInput) detach() error { return nil }
func (deviceInput) lost() error   { return nil }

// A noInput is /dev/null.
type noInput struct{ deviceInput }

func (noInput) attach(*exec.Cmd) error { return nil }

// A fileInput is wound back for each attempt.
type fileInput struct {
	deviceInput
	start int64
}

func (in fileInput) attach(cmd *exec.Cmd) error {
	cmd.Stdin = in.file
	_, err := in.file.Seek(in.start, io.SeekStart)
	return err
}
