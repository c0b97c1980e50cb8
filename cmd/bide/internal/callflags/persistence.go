package callflags

import (
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
)

// A persistence is how long a command goes on through failures, unless its flags say otherwise. A
// person or a CI job would rather wait than start again, where a service has callers of its own.
type persistence struct {
	failures     int
	initialDelay time.Duration
}

var (
	// The backoffs between nine attempts add up to over 25 s.
	requestPersistence = persistence{failures: 9, initialDelay: bide.DefaultInitialDelay}
	// A whole command may be costly, so it is run few times, seconds apart.
	commandPersistence = persistence{failures: bide.DefaultMaxFailures, initialDelay: 2 * time.Second}
)

// maxKnownServers bounds the memory of a proxy that is sent to ever new hosts.
const maxKnownServers = 1 << 14

// knownServers are those that have answered this process. Only they are worth the longer
// persistence: any other is more likely mistyped than restarting.
type knownServers struct {
	mu    sync.Mutex
	hosts map[string]bool

	briefWith500 bool
}

// retry is the default predicate, with fewer attempts for an unknown server.
func (k *knownServers) retry(o bidehttp.Outcome) bidehttp.Decision {
	host := o.Request.URL.Host
	k.mu.Lock()
	defer k.mu.Unlock()
	if o.Response != nil && !k.hosts[host] {
		if k.hosts == nil || len(k.hosts) >= maxKnownServers {
			k.hosts = map[string]bool{}
		}
		k.hosts[host] = true
	}
	if !k.hosts[host] && triedEnough(o.Attempt, o.Err) {
		return bidehttp.NoRetry
	}
	is500 := o.Response != nil && o.Response.StatusCode == http.StatusInternalServerError && !o.Throttled
	if k.briefWith500 && is500 && o.Attempt >= briefAttempts {
		return bidehttp.NoRetry
	}
	return bidehttp.DefaultPredicate(o)
}

const (
	// unknownDials are made in 3 s, which outlasts a quick restart.
	unknownDials = 5
	// briefAttempts are made in 13 s, within pip's timeout of 15.
	briefAttempts = 7
)

// triedEnough reports whether so many attempts are enough at an unknown server, when the last
// made no connection or got nothing in time.
func triedEnough(attempts int, err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	if ok && timeout.Timeout() {
		return attempts >= bide.DefaultMaxFailures
	}
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect") && attempts >= unknownDials
}
