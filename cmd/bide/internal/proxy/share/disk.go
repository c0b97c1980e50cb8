package share

import (
	"cmp"
	"encoding/binary"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
	"github.com/bide-go/bide/internal/spool"
)

// A diskStore keeps facts and no verdicts, so that an entry is judged by the flags
// and the rules of whichever proxy reads it. The head of an entry is big-endian, with
// times in Unix nanoseconds:
//
//	0   when the request was sent, 8 bytes
//	8   when the reply arrived
//	16  when the first request that got this body was sent
//	24  the status, 2 bytes
//	26  the body's grade
//	27  the packed header
//
// An entry in the first format is a 200 that nobody has inspected. Its head has the first
// two times, and then the header.
//
// The query and the request's headers are there only as the digests in its key. A reply
// that varies by a harmless header is under a key that covers that header too. The
// plain key then has an entry without a body, which tells what to cover.
type diskStore struct {
	dir      *cache.Dir
	upgrades singleflight.Group
}

const (
	arrivedAt   = 8
	sinceAt     = 16
	statusAt    = 24
	gradeAt     = 26
	headerAt    = 27
	oldHeaderAt = 16
)

func newDiskStore(limits Limits, report func(error)) (*diskStore, error) {
	dir, err := cache.Open(limits.Dir, limits.Size, report)
	return &diskStore{dir: dir}, err
}

func groupOf(r resource) cache.Key {
	group := digestOf(nil, nil, r.origin, r.path, r.query)
	return cache.Key{Group: [16]byte(group[:])}
}

// keyFor returns the key of q's entry, if its reply varies by the named headers.
func keyFor(q *request, vary []string) cache.Key {
	k, name := groupOf(q.resource), digestOf(q.Header, vary, string(q.key[:]), q.secrets)
	k.Holder, k.Name, k.Seal = [4]byte(q.holder[:]), [16]byte(name[:]), sealOf(q)
	return k
}

// oldKeyFor is keyFor in the first format.
func oldKeyFor(q *request, vary []string) cache.Key {
	k, name := groupOf(q.resource), q.key
	if len(vary) > 0 {
		name = digestOf(q.Header, vary, string(q.key[:]))
	}
	k.Name = [16]byte(name[:])
	return k
}

func headOf(r *reply) (head []byte) {
	for _, at := range []time.Time{r.sent, r.arrived, r.since} {
		head = binary.BigEndian.AppendUint64(head, uint64(at.UnixNano()))
	}
	head = binary.BigEndian.AppendUint16(head, uint16(r.status))
	return append(append(head, byte(r.grade)), r.header...)
}

func timeAt(head []byte) time.Time { return time.Unix(0, int64(binary.BigEndian.Uint64(head))) }

func (d *diskStore) get(q *request) *entry {
	e := d.readOrUpgrade(q, nil)
	if e != nil && len(e.vary) > 0 {
		return d.readOrUpgrade(q, e.vary)
	}
	return e
}

func (d *diskStore) readOrUpgrade(q *request, vary []string) *entry {
	if e := d.read(q, vary); e != nil || q.Method != http.MethodGet {
		return e
	}
	k := keyFor(q, vary)
	found, _, _ := d.upgrades.Do(string(k.Group[:])+string(k.Name[:]), func() (any, error) {
		var file *cache.Entry
		d.dir.ReadOld(oldKeyFor(q, vary), func(old *cache.Entry, body *io.SectionReader) { file = d.upgrade(q, vary, old, body) })
		return file, nil
	})
	return cmp.Or(d.read(q, vary), entryOf(q, found.(*cache.Entry)))
}

func (d *diskStore) read(q *request, vary []string) *entry {
	return entryOf(q, d.dir.Get(keyFor(q, vary)))
}

// entryOf returns nil if there is no file, or q may not share it.
func entryOf(q *request, file *cache.Entry) *entry {
	if file == nil || len(file.Head) < headerAt {
		return nil
	}
	head := file.Head
	header := packedHeader(head[headerAt:])
	r := termsOf(q, header.unpack(), facts{
		status: int(binary.BigEndian.Uint16(head[statusAt:])), grade: grade(head[gradeAt]),
		sent: timeAt(head), arrived: timeAt(head[arrivedAt:]), since: timeAt(head[sinceAt:]),
	})
	if r == nil {
		return nil
	}
	r.header = header
	return &entry{reply: r, file: file}
}

// upgrade inspects an entry in the first format, and rewrites it in today's. If the disk does not
// allow that, it returns the old entry with a head in today's format, to be served from where it is.
func (d *diskStore) upgrade(q *request, vary []string, old *cache.Entry, body *io.SectionReader) *cache.Entry {
	head, oldKey := old.Head, oldKeyFor(q, vary)
	if len(head) < oldHeaderAt {
		return nil
	}
	h := packedHeader(head[oldHeaderAt:]).unpack()
	found := facts{status: http.StatusOK, sent: timeAt(head), arrived: timeAt(head[arrivedAt:]), since: timeAt(head)}
	if len(varyOf(h)) == len(vary) { // or else it only tells what to cover
		found.grade = inspection{request: q, header: h}.grade(body)
	}
	r := replyOf(q, h, found)
	if found.grade == damaged {
		d.dir.RemoveOld(oldKey)
	}
	if r == nil || found.grade == damaged {
		return nil
	}
	old.Head = headOf(r)
	file := d.dir.Create(keyFor(q, vary))
	if file == nil {
		return old
	}
	defer file.Close()
	if _, err := io.Copy(file, fromStart(body)); err != nil {
		return old
	}
	s := q.cache.lock(q.resource)
	defer s.Unlock()
	if !d.dir.HasOld(oldKey) { // it was dropped meanwhile
		return nil
	}
	if err := file.Commit(labelOf(q), old.Head); err != nil {
		return old
	}
	d.dir.RemoveOld(oldKey)
	return nil
}

func (d *diskStore) put(q *request, r *reply, body spool.File) {
	d.dir.RemoveOld(oldKeyFor(q, r.vary))
	file, onDisk := body.(*cache.Writer)
	stored := onDisk && file.Commit(labelOf(q), headOf(r)) == nil
	if !stored {
		d.drop(q) // it is out of date
		return
	}
	if len(r.vary) == 0 {
		return
	}
	d.dir.RemoveOld(oldKeyFor(q, nil))
	if pointer := d.dir.Create(keyFor(q, nil)); pointer != nil {
		defer pointer.Close()
		_ = pointer.Commit(labelOf(q), headOf(r)) // it reports its fault, which costs only the entry
	}
}

func (d *diskStore) renew(_ *request, e *entry) {
	_ = e.file.Renew(headOf(e.reply)) // at worst it is revalidated again
}

func (d *diskStore) drop(q *request) {
	if e := d.read(q, nil); e != nil {
		d.dir.Remove(keyFor(q, e.vary))
	}
	d.dir.RemoveOld(oldKeyFor(q, nil))
}

func (d *diskStore) withdraw(q *request) { d.dir.RemoveHolder(keyFor(q, nil)) }
func (d *diskStore) forget(r resource)   { d.dir.RemoveGroup(groupOf(r)) }
func (d *diskStore) size() int64         { return d.dir.Size() }
