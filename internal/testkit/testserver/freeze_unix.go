//go:build unix

package testserver

import "syscall"

const freeze, thaw = syscall.SIGSTOP, syscall.SIGCONT
