package fetch

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/url"
	"os"
	"path"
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

func (c checksum) hash() (name string, h hash.Hash) {
	if len(c) == sha512.Size {
		return "SHA-512", sha512.New()
	}
	return "SHA-256", sha256.New()
}

// verify returns a [*failure] if content has another checksum.
func (c checksum) verify(content io.Reader) error {
	if c == "" {
		return nil
	}
	name, h := c.hash()
	if _, err := copyPooled(h, content); err != nil {
		return err
	}
	if got := checksum(h.Sum(nil)); got != c {
		return failuref(exit.Network, "the checksum does not match: the body's %s is %x, not %x", name, got, c)
	}
	return nil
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

// A sumTable is what one --sha256 gives: one checksum, or a file such as SHA256SUMS.
type sumTable struct {
	count  int
	last   checksum
	byName map[string][]namedSum // under the last segment of each name
}

type namedSum struct {
	name string
	sum  checksum
}

// readSumTable takes the lines themselves, or the name of their file.
func (b *batch) readSumTable(text string) (*sumTable, error) {
	text = trim(text)
	name, isFile := strings.CutPrefix(text, "@")
	if _, _, isSum := cutChecksum(text); !isFile && !isSum { // a download may be named after its checksum
		_, err := os.Stat(name)
		isFile = err == nil
	}
	if isFile {
		var err error
		if text, err = b.readText(name); err != nil {
			return nil, err
		}
	}
	table := &sumTable{byName: map[string][]namedSum{}}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		// Other lines, such as a signature's, do no harm, as each URL must find its own.
		line = unquote(trim(line))
		name, digits, _ := cutChecksum(line)
		sum, err := parseChecksum(digits)
		if err != nil || line[0] == '#' {
			continue
		}
		name = path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))
		table.byName[path.Base(name)] = append(table.byName[path.Base(name)], namedSum{name, sum})
		table.last, table.count = sum, table.count+1
	}
	if table.count == 0 {
		return nil, exit.Usagef("--sha256 takes 64 hexadecimal digits, the 128 of a SHA-512, or a file such as SHA256SUMS")
	}
	return table, nil
}

// find returns the checksum of the file that u ends in. Of several with that name, it is
// the one whose folders u has too.
func (t *sumTable) find(u *url.URL) (checksum, error) {
	named := t.byName[path.Base(u.Path)]
	if len(named) == 0 {
		return "", fmt.Errorf("--sha256 has no line for %q", path.Base(u.Path))
	}
	var closest []namedSum
	for _, n := range named {
		switch {
		case !strings.HasSuffix(u.Path, n.name):
		case len(closest) == 0 || len(n.name) > len(closest[0].name):
			closest = []namedSum{n}
		case n.name == closest[0].name:
			closest = append(closest, n)
		}
	}
	if closest == nil {
		closest = named
	}
	for _, n := range closest {
		if len(n.sum) == len(closest[0].sum) && n.sum != closest[0].sum {
			return "", fmt.Errorf("--sha256 has lines that differ for %q; give the one that is meant", path.Base(u.Path))
		}
	}
	return closest[0].sum, nil
}

// planSums gives each of --sha256 to its argument or, if one has several lines, to every URL.
func (b *batch) planSums() error {
	for i, text := range b.Sums {
		table, err := b.readSumTable(text)
		switch {
		case err != nil:
			return err
		case table.count == 1 && len(b.Sums) == len(b.URLs):
			b.list[i].sum = table.last
		case len(b.Sums) == 1:
			err = table.fill(b.list)
		case len(b.Sums) == len(b.URLs):
			err = table.fill(b.list[i : i+1])
		default:
			err = errors.New("give one --sha256 for each URL, or one with a line for each; in --input, put the checksum before its URL")
		}
		if err != nil {
			return exit.Usagef("%w", err)
		}
	}
	for _, e := range b.list {
		if e.sum != "" && (b.Paginate || b.showsHeads()) {
			return exit.Usagef("a checksum is of one plain body, so it cannot go with -i, -I or --paginate")
		}
	}
	return nil
}

// fill gives a checksum to each entry that lacks one.
func (t *sumTable) fill(l list) (err error) {
	for i := range l {
		if l[i].sum != "" {
			continue
		}
		if l[i].sum, err = t.find(l.at(i).url); err != nil {
			return err
		}
	}
	return nil
}
