package bidetest

import (
	"crypto/sha256"
	"time"
)

// cacheLife is how long a prefix is kept after its last use.
const cacheLife = 5 * time.Minute

// A prefix is a prompt's text up to the end of one of its parts.
type prefix struct {
	digest [sha256.Size]byte // of the model and the text
	length int
	marked bool // with cache_control
}

// prefixesOf returns the prefixes up to the last that is marked, shortest first.
func prefixesOf(model string, parts []part) []prefix {
	for len(parts) > 0 && parts[len(parts)-1].CacheControl == nil {
		parts = parts[:len(parts)-1]
	}
	var prefixes []prefix
	last := prefix{digest: sha256.Sum256([]byte(model))}
	for _, p := range parts {
		last = prefix{sha256.Sum256(append(last.digest[:], p.Text...)), last.length + len(p.Text), p.CacheControl != nil}
		prefixes = append(prefixes, last)
	}
	return prefixes
}

// A promptCache has the time when each prefix was last used.
type promptCache map[[sha256.Size]byte]time.Time

// longest returns the length of the longest of the prefixes that it holds.
func (c promptCache) longest(prefixes []prefix) (length int) {
	for _, p := range prefixes {
		if time.Since(c[p.digest]) < cacheLife {
			length = p.length
		}
	}
	return length
}

func (c promptCache) keep(prefixes []prefix) {
	for _, p := range prefixes {
		if p.marked {
			c[p.digest] = time.Now()
		}
	}
}
