package run

import (
	"io"
	"os"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

const pipLogVariable = "PIP_LOG"

var refusedIndex = lazy.Regexp(`(?m)Could not fetch URL \S+: (429 Client Error|.*too many 429 error responses)`)

// A pipLog settles why pip found no versions, which it says only in a log. Since a log
// changes what pip prints of a failed build, only the attempt after such a failure has one.
type pipLog struct{ file *os.File }

// attach asks a's pip for a log, unless the user has.
func (l *pipLog) attach(a *attempt) {
	if os.Getenv(pipLogVariable) != "" {
		return
	}
	if file, err := os.CreateTemp("", "bide-pip-"); err == nil {
		l.file, a.env = file, append(a.env, pipLogVariable+"="+file.Name())
	}
}

// showsLimit reads the log, if there is one, and removes it.
func (l *pipLog) showsLimit() bool {
	if l.file == nil {
		return false
	}
	defer os.Remove(l.file.Name())
	defer l.file.Close()
	tail := scanner{rules: new(Rules)}
	io.Copy(&tail, l.file) //nolint:errcheck // What was read is all there is to go by.
	return refusedIndex().Match(tail.tail)
}
