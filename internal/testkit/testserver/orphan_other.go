//go:build !linux

package testserver

import "os/exec"

// dieWithParent does nothing: only Linux is asked to end a parent's orphans.
func dieWithParent(*exec.Cmd) {}
