//go:build !unix

package testserver

import "os"

var freeze, thaw os.Signal // there are none
