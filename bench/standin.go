package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
)

// outsideTest runs f, which is written for a test, in this command. Its cleanups
// run however it ends, and a skip is an error.
func outsideTest(f func(testing.TB)) error {
	var s standIn
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			for _, cleanup := range slices.Backward(s.cleanups) {
				cleanup()
			}
		}()
		f(&s)
	}()
	<-done
	return s.err
}

// A standIn has the methods of [testing.TB] that package testserver calls.
type standIn struct {
	testing.TB
	cleanups []func()
	err      error
}

func (s *standIn) Helper() {}

func (s *standIn) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *standIn) Fatal(args ...any) {
	s.err = errors.New(fmt.Sprint(args...))
	runtime.Goexit()
}

func (s *standIn) Fatalf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }

func (s *standIn) Skipf(format string, args ...any) { s.Fatalf(format, args...) }

func (s *standIn) TempDir() string {
	dir, err := os.MkdirTemp("", "bide-bench-")
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { s.err = errors.Join(s.err, os.RemoveAll(dir)) })
	return dir
}
