package share

import (
	"io"
	"net/http"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
)

// An entry in the first format is a 200 that nobody has inspected. Its head has the two
// times that today's starts with, and then the header.
const oldHeaderAt = 16

func oldKeyFor(a *ask, vary []string) cache.Key {
	k, name := groupOf(a.resource), a.key
	if len(vary) > 0 {
		name = digestOf(a.req.Header, vary, string(a.key[:]))
	}
	k.Name = [16]byte(name[:])
	return k
}

// getOld returns a's entry from a file in the first format, which it inspects, and
// rewrites in today's if the disk allows.
func (d *diskStore) getOld(a *ask, vary []string) *entry {
	e := d.readOld(a, vary)
	if e != nil && len(e.vary) > len(vary) {
		e = d.readOld(a, e.vary)
	}
	if e == nil {
		return nil
	}
	k := keyFor(a, e.vary)
	upgraded, _, _ := d.upgrades.Do(string(k.Group[:])+string(k.Name[:]), func() (any, error) { return d.upgrade(a, e), nil })
	if now := d.read(a, e.vary); now != nil {
		return now
	}
	return upgraded.(*entry)
}

func (d *diskStore) readOld(a *ask, vary []string) *entry {
	file := d.dir.GetOld(oldKeyFor(a, vary))
	if file == nil || len(file.Head) < oldHeaderAt {
		return nil
	}
	f := facts{status: http.StatusOK, sent: timeAt(file.Head), arrived: timeAt(file.Head[arrivedAt:]), since: timeAt(file.Head)}
	return entryOf(a, file, packedHeader(file.Head[oldHeaderAt:]), f)
}

// upgrade returns old under its grade, or nil if it is damaged.
func (d *diskStore) upgrade(a *ask, old *entry) *entry {
	body, err := old.file.Open()
	if err != nil {
		return nil
	}
	defer body.Close()
	f, oldKey := old.facts, oldKeyFor(a, old.vary)
	in := inspection{path: a.resource.path, kind: a.kind, header: old.header.unpack()}
	if f.grade = in.grade(io.NewSectionReader(body, 0, old.length)); f.grade == damaged {
		d.dir.RemoveOld(oldKey)
		return nil
	}
	e := entryOf(a, old.file, old.header, f)
	file := d.begin(a, e.reply)
	if file == nil {
		return e
	}
	defer file.Close()
	if _, err := io.Copy(file, body); err == nil {
		d.cache.change(a.resource, func() {
			if d.dir.RemoveOld(oldKey) { // unless it was dropped meanwhile
				d.put(a, e.reply, nil, file)
			}
		})
	}
	return e
}
