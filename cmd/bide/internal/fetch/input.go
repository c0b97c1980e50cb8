package fetch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

// stdinName stands for standard input wherever a flag names a file.
const stdinName = "-"

// open opens a file that a flag names.
func (b *batch) open(name string) (f *os.File, err error) {
	switch {
	case name != stdinName:
		f, err = os.Open(name)
	case b.stdin == nil:
		err = errors.New("standard input is named twice, and can be read only once")
	default:
		f, b.stdin = b.stdin, nil
	}
	if err != nil {
		return nil, exit.Usagef("%w", err)
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		return nil, exit.Usagef("%s is a folder, not a file", name)
	case info.Mode()&os.ModeCharDevice != 0 && isEndless(f):
		return nil, exit.Usagef("%s is a device that has no end, not a file", name)
	}
	return f, nil
}

// isEndless tells a device such as /dev/zero from a terminal and from /dev/null.
func isEndless(device *os.File) bool {
	if term.IsTerminal(int(device.Fd())) {
		return false
	}
	n, _ := device.Read(make([]byte, 1))
	return n > 0
}

// These bound a flag's file, so that a wrong or endless one is refused soon.
const (
	longestLines    = 256 << 20 // of URLs or headers
	mostListLines   = 4 * longestList
	mostHeaderLines = 10_000
	longestText     = 64 << 20 // of anything else, which is read whole
)

// decoded returns the text of f in UTF-8. Reading fails past limit.
func decoded(f *os.File, limit int64) io.Reader {
	return transform.NewReader(http.MaxBytesReader(nil, f, limit), textunicode.BOMOverride(textunicode.UTF8.NewDecoder()))
}

// readError words an error from reading through [http.MaxBytesReader].
func readError(name string, err error) error {
	if e, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return exit.Usagef("%s is over %d MiB", name, e.Limit>>20)
	}
	return fmt.Errorf("reading %s: %w", name, err)
}

// readText returns the whole of a text file.
func (b *batch) readText(name string) (string, error) {
	f, err := b.open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(decoded(f, longestText))
	if err != nil {
		return "", readError(name, err)
	}
	return string(text), nil
}

// eachLine gives use the lines of a text file, trimmed, but for blank ones and
// comments. An error names the line and never quotes it, as it may hold a secret.
func (b *batch) eachLine(name string, mostLines int, use func(line string) error) error {
	f, err := b.open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if name == stdinName {
		name = "standard input"
	}

	lines := bufio.NewScanner(decoded(f, longestLines))
	lines.Split(scanLines)
	number := 1
	for ; err == nil && lines.Scan() && lines.Err() == nil; number++ {
		switch line := trim(lines.Text()); {
		case number > mostLines:
			err = fmt.Errorf("a file may have at most %s lines", humanize.Comma(int64(mostLines)))
		case line == "" || line[0] == '#':
		case strings.Contains(line, "\x00") || strings.Contains(line, string(utf8.RuneError)):
			err = errors.New("is not UTF-8, nor UTF-16 with a byte-order mark; save the file as UTF-8")
		default:
			err = use(line)
		}
	}
	switch {
	case err != nil:
		return exit.Usagef("%s, line %d: %w", name, number-1, err)
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return exit.Usagef("%s, line %d: is over %d KiB long", name, number, bufio.MaxScanTokenSize>>10)
	case lines.Err() != nil:
		return readError(name, lines.Err())
	}
	return nil
}

// scanLines is [bufio.ScanLines], for which a lone CR ends a line too.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	first, _, _ := bytes.Cut(data, []byte("\n"))
	if i := bytes.IndexByte(first, '\r'); i >= 0 && i+1 < len(first) {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// trim also drops what cannot be seen, such as a zero-width space from a web page
// or the byte-order mark of a file that was joined to another.
func trim(s string) string { return strings.TrimFunc(s, invisible) }

func hasInvisible(s string) bool { return strings.ContainsFunc(s, invisible) }

func invisible(r rune) bool {
	return (r <= ' ' || r >= utf8.RuneSelf) && (unicode.IsSpace(r) || unicode.Is(unicode.Cf, r))
}
