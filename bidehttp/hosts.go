package bidehttp

import (
	"errors"
	"hash/maphash"
	"net"
	"sync/atomic"
	"time"
)

// knownFor is how long after a host's answer we doubt a resolver that does not know it.
const knownFor = 10 * time.Minute

var hostSeed = maphash.MakeSeed()

// knownHosts remembers which hosts have lately answered, in fixed memory and with no lock.
// A slot holds half of a host's hash, and the second at which it answered. Of two hosts
// that share a slot it keeps the later.
type knownHosts [128]atomic.Uint64

func (k *knownHosts) slot(host string) (slot *atomic.Uint64, tag uint64) {
	hash := maphash.String(hostSeed, host)
	return &k[hash%uint64(len(k))], hash >> 32
}

func second(t time.Time) uint32 { return uint32(t.Unix()) } //nolint:gosec // Only differences count.

func (k *knownHosts) answered(host string, now time.Time) {
	slot, tag := k.slot(host)
	if entry := tag<<32 | uint64(second(now)); slot.Load() != entry {
		slot.Store(entry)
	}
}

// lost reports whether err says that there is no such host, of one that has just answered.
func (k *knownHosts) lost(host string, err error, now time.Time) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); !ok || !dns.IsNotFound {
		return false
	}
	slot, tag := k.slot(host)
	entry := slot.Load()
	age := time.Duration(second(now)-uint32(entry)) * time.Second //nolint:gosec // It takes the low half.
	return entry>>32 == tag && age <= knownFor
}
