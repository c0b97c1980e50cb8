package fetch

import (
	"io/fs"
	"os"
)

// copyOwner does nothing, as a file takes its folder's access list.
func copyOwner(*os.File, fs.FileInfo) error { return nil }
