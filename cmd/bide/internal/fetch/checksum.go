package fetch

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

// A checksum is the bytes of a SHA-256 or a SHA-512, told apart by their number. It is
// empty for none.
type checksum string

func parseChecksum(digits string) (checksum, error) {
	sum, err := hex.DecodeString(digits)
	if err != nil || len(sum) != sha256.Size && len(sum) != sha512.Size {
		return "", fmt.Errorf("a SHA-256 has 64 hexadecimal digits and a SHA-512 128, and this checksum has %d", len(digits))
	}
	return checksum(sum), nil
}

// verify returns a [*failure] if content has another checksum.
func (c checksum) verify(content io.Reader) error {
	name, h := "SHA-256", sha256.New()
	if len(c) == sha512.Size {
		name, h = "SHA-512", sha512.New()
	}
	if _, err := copyPooled(h, content); err != nil {
		return err
	}
	if got := checksum(h.Sum(nil)); got != c {
		return failuref(exit.Network, "the checksum does not match: the body's %s is %x, not %x", name, got, c)
	}
	return nil
}

func (c checksum) verifyFile(name string) error {
	if c == "" {
		return nil
	}
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	return c.verify(f)
}

// The forms of a checksum: alone, as sha256sum writes it beside a name, as it does with
// --tag and openssl does, and after the name.
const sumDigits = `(?i:sha-?(?:256|512)[:=] ?)?(?P<sum>[[:xdigit:]]{32,})`

var sumLine = lazy.Regexp(
	`^`+sumDigits+`$`,
	`^\\?`+sumDigits+`[\s\pZ]+\*?(?P<name>.+)$`,
	`^(?i:SHA(?:2?-)?(?:256|512)) ?\((?P<name>.+)\) ?= ?`+sumDigits+`$`,
	`^(?P<name>.+?)[\s\pZ]+`+sumDigits+`$`,
)

// cutChecksum returns the name and the digits in a line that has a checksum.
func cutChecksum(line string) (name, digits string, ok bool) {
	groups := sumLine().FindStringSubmatch(line)
	for i, text := range groups {
		switch sumLine().SubexpNames()[i] {
		case "name":
			name += text
		case "sum":
			digits += text
		}
	}
	return unquote(name), digits, groups != nil
}

// planSums gives each --sha256 to its argument or, if one has several lines, to every URL.
func (b *batch) planSums() error {
	f := b.flags
	oneEach := len(f.sums) == f.set.NArg()+len(f.urls)
	for i, given := range f.sums {
		lines, err := b.readSums(trim(given.text))
		switch {
		case err != nil:
			return err
		case len(lines) == 0:
			return exit.Usagef("--%s takes 64 hexadecimal digits, the 128 of a SHA-512, or a file such as SHA256SUMS", given.flag)
		case len(lines) == 1 && oneEach:
			b.list[i].sum = lines[0].sum
		case len(f.sums) == 1:
			err = fillSums(b.list, lines)
		case oneEach:
			err = fillSums(b.list[i:i+1], lines)
		default:
			return exit.Usagef("give one --%s for each URL, or one with a line for each; in --input, put the checksum before its URL", given.flag)
		}
		if err != nil {
			return exit.Usagef("--%s %w", given.flag, err)
		}
	}
	hasSum := func(e entry) bool { return e.sum != "" }
	if (f.paginate || f.showsHeads()) && slices.ContainsFunc(b.list, hasSum) {
		return exit.Usagef("a checksum is of one plain body, so it cannot go with -i, -I or --paginate")
	}
	return nil
}

// readSums takes lines of checksums, or the name of their file. Other lines, such as a
// signature's, do no harm, as each URL must find its own.
func (b *batch) readSums(text string) (lines []entry, err error) {
	name, isFile := strings.CutPrefix(text, "@")
	_, _, isSum := cutChecksum(text) // a download may be named after its checksum
	_, statErr := os.Stat(name)
	if isFile || !isSum && statErr == nil {
		text, err = b.readText(name)
	}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = unquote(trim(line))
		name, digits, _ := cutChecksum(line)
		if sum, err := parseChecksum(digits); err == nil && line[0] != '#' {
			lines = append(lines, entry{name, sum})
		}
	}
	return lines, err
}

// fillSums gives each entry that lacks a checksum the one of the file that its URL ends in.
// Of several lines with that name, it is the one that has most of the URL's folders too.
func fillSums(list, lines []entry) error {
	sums := map[string][]checksum{} // under "/folder/name", and under "name"
	for _, line := range lines {
		whole := path.Clean("/" + strings.ReplaceAll(line.text, `\`, "/"))
		sums[whole] = append(sums[whole], line.sum)
		sums[path.Base(whole)] = append(sums[path.Base(whole)], line.sum)
	}
	for i, e := range list {
		if e.sum != "" {
			continue
		}
		whole := path.Clean(e.parsedURL().Path)
		name := path.Base(whole)
		found := sums[name]
		for at, c := range slices.Backward([]byte(whole)) {
			if c == '/' && sums[whole[at:]] != nil {
				found = sums[whole[at:]]
			}
		}
		if len(found) == 0 {
			return fmt.Errorf("has no line for %q", name)
		}
		if slices.ContainsFunc(found, func(c checksum) bool { return len(c) == len(found[0]) && c != found[0] }) {
			return fmt.Errorf("has lines that differ for %q; give the one that is meant", name)
		}
		list[i].sum = found[0]
	}
	return nil
}
