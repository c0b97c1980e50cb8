package share

import (
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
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
// The query and the request's headers are there only as the digests in its key. A reply
// that varies by a harmless header is under a key that covers that header too. The
// plain key then has an entry without a body, which tells what to cover.
type diskStore struct {
	cache    *Cache
	dir      *cache.Dir
	upgrades singleflight.Group
}

const (
	arrivedAt = 8
	sinceAt   = 16
	statusAt  = 24
	gradeAt   = 26
	headerAt  = 27
)

func newDiskStore(c *Cache, report func(error)) (store, error) {
	dir, err := cache.Open(c.limits.Dir, c.limits.Size, report)
	return &diskStore{cache: c, dir: dir}, err
}

// Drop removes every entry for the URLs, and returns how many there were. A URL also
// stands for itself with any query, and one that ends in "*" for all that start like it.
func Drop(dir *cache.Dir, urls []*url.URL) (dropped int) {
	var resources []resource
	for _, u := range urls {
		r := resourceOf(&http.Request{URL: u})
		resources, dropped = append(resources, r), dropped+dir.RemoveGroup(groupOf(r))
	}
	for _, f := range dir.Files() {
		label := dir.Label(f)
		if slices.ContainsFunc(resources, func(r resource) bool { return r.covers(label) }) && dir.RemoveFile(f) {
			dropped++
		}
	}
	return dropped
}

func groupOf(r resource) cache.Key {
	group := digestOf(nil, nil, r.origin, r.path, r.query)
	return cache.Key{Group: [16]byte(group[:])}
}

// keyFor returns the key of a's entry, if its reply varies by the named headers.
func keyFor(a *ask, vary []string) cache.Key {
	k, name := groupOf(a.resource), digestOf(a.req.Header, vary, string(a.key[:]), a.group.secrets)
	k.Holder, k.Name, k.Seal = [4]byte(a.holder[:]), [16]byte(name[:]), sealOf(a)
	return k
}

func headOf(r *reply) []byte {
	head := make([]byte, 0, headerAt+len(r.header))
	for _, at := range []time.Time{r.sent, r.arrived, r.since} {
		head = binary.BigEndian.AppendUint64(head, uint64(at.UnixNano()))
	}
	head = binary.BigEndian.AppendUint16(head, uint16(r.status))
	return append(append(head, byte(r.grade)), r.header...)
}

func timeAt(head []byte) time.Time { return time.Unix(0, int64(binary.BigEndian.Uint64(head))) }

func (d *diskStore) get(a *ask) *entry {
	var vary []string
	e := d.read(a, nil)
	if e != nil && len(e.vary) > 0 {
		vary = e.vary
		e = d.read(a, vary)
	}
	if e == nil && a.req.Method == http.MethodGet {
		return d.getOld(a, vary)
	}
	return e
}

func (d *diskStore) read(a *ask, vary []string) *entry {
	file := d.dir.Get(keyFor(a, vary))
	if file == nil || len(file.Head) < headerAt {
		return nil
	}
	head := file.Head
	return entryOf(a, file, packedHeader(head[headerAt:]), facts{
		status: int(binary.BigEndian.Uint16(head[statusAt:])), grade: grade(head[gradeAt]),
		sent: timeAt(head), arrived: timeAt(head[arrivedAt:]), since: timeAt(head[sinceAt:]),
	})
}

// entryOf returns nil if a may not share the reply.
func entryOf(a *ask, file *cache.Entry, header packedHeader, f facts) *entry {
	r := termsOf(a, header.unpack(), f)
	if r == nil {
		return nil
	}
	r.header = header
	return &entry{reply: r, length: file.Size(), file: file, open: func() (io.ReadCloser, error) { return file.Open() }}
}

func (d *diskStore) lease(ctx context.Context, a *ask, gettingOn func() bool) func() {
	return d.dir.Lease(ctx, keyFor(a, nil), gettingOn)
}

func (d *diskStore) begin(a *ask, r *reply) *cache.Writer {
	file, _ := d.dir.Create(keyFor(a, r.vary)) // it reports its fault, which costs only the entry
	return file
}

func (d *diskStore) put(a *ask, r *reply, _ parts, file *cache.Writer) {
	if file == nil || file.Commit(labelOf(a), headOf(r)) != nil {
		d.drop(a) // it is out of date
	} else if len(r.vary) > 0 {
		if pointer, err := d.dir.Create(keyFor(a, nil)); err == nil {
			defer pointer.Close()
			_ = pointer.Commit(labelOf(a), headOf(r)) // likewise
		}
	}
	if d.dir.RemoveOld(oldKeyFor(a, nil)); len(r.vary) > 0 {
		d.dir.RemoveOld(oldKeyFor(a, r.vary))
	}
}

func (d *diskStore) renew(_ *ask, e *entry, r *reply) {
	_ = e.file.Renew(headOf(r)) // at worst it is revalidated again
}

func (d *diskStore) drop(a *ask) {
	if e := d.read(a, nil); e != nil {
		d.dir.Remove(keyFor(a, e.vary))
	}
	d.dir.RemoveOld(oldKeyFor(a, nil))
}

func (d *diskStore) withdraw(a *ask)   { d.dir.RemoveHolder(keyFor(a, nil)) }
func (d *diskStore) forget(r resource) { d.dir.RemoveGroup(groupOf(r)) }
func (*diskStore) crowded() bool       { return false }
func (d *diskStore) size() int64       { return d.dir.Size() }
func (d *diskStore) close()            { d.dir.Close() }
