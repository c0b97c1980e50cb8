//go:build !linux

package run

import "io/fs"

// isStepLog is false, as only Linux shows what another process has open.
func isStepLog(fs.FileInfo) bool { return false }
