// Package status says what limits are known, and who waits for them: in a gate, in a store, or
// in a running proxy.
package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/bide-go/bide/gate"
)

// A Limit is one limit of one key. It is the JSON of `bide status` and of the proxy's /gate,
// and holds no credential.
type Limit struct {
	ID     string `json:"id,omitempty"` // in a store
	Key    string `json:"key"`
	Scope  string `json:"scope"`
	Target string `json:"target,omitempty"`
	Model  string `json:"model,omitempty"`

	// Limit names what holds calls back, in the words of [gate.Limit].
	Limit   string    `json:"limit,omitempty"`
	Open    bool      `json:"open"`
	Until   time.Time `json:"until,omitzero"`
	Pace    float64   `json:"pace"`
	Quotas  []Quota   `json:"quotas,omitempty"`
	Waiting int       `json:"waiting"`
	Waiters []Waiter  `json:"waiters,omitempty"` // in a store
}

// A Quota is a [gate.Quota].
type Quota struct {
	Name  string    `json:"name,omitempty"`
	Room  int       `json:"room"`
	Limit int       `json:"limit,omitempty"`
	Reset time.Time `json:"reset,omitzero"`
}

// A Waiter is a process that is holding calls.
type Waiter struct {
	PID   int       `json:"pid"`
	Calls int       `json:"calls"`
	Limit string    `json:"limit,omitempty"`
	Until time.Time `json:"until,omitzero"`
}

// OfGate returns the limits in g's snapshot. The list is never nil.
func OfGate(g *gate.Gate) []Limit {
	limits := []Limit{}
	for _, s := range g.Snapshot() {
		l := Limit{
			Key: s.Key, Scope: s.Scope, Target: s.Target, Model: s.Model,
			Limit: s.Limit.String(), Open: s.Open, Until: s.Until, Pace: s.Pace, Waiting: s.Waiting,
		}
		for _, q := range s.Quotas() {
			l.Quotas = append(l.Quotas, Quota(q))
		}
		limits = append(limits, l)
	}
	return limits
}

// maxReply is over what a proxy with a hundred thousand keys says.
const maxReply = 64 << 20

// OfProxy asks the proxy whose --admin listener is at admin: a port, host:port or a URL.
func OfProxy(ctx context.Context, admin string) ([]Limit, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, gateURL(admin), http.NoBody)
	if err != nil {
		return nil, errors.New("the proxy's address must be a port, HOST:PORT or a URL")
	}
	resp, err := new(http.Transport).RoundTrip(req) // never through $HTTP_PROXY, which may be that proxy
	if err != nil {
		return nil, fmt.Errorf("asking the proxy: %w", err)
	}
	defer resp.Body.Close()
	limits := []Limit{}
	err = json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&limits)
	if err != nil || resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d with no list of limits; is that the proxy's --admin address?", req.URL.Host, resp.StatusCode)
	}
	return limits, nil
}

func gateURL(admin string) string {
	admin = strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(admin), "/"), "/gate")
	if strings.Trim(admin, ":0123456789") == "" {
		admin = "127.0.0.1:" + strings.TrimPrefix(admin, ":")
	}
	if !strings.Contains(admin, "://") {
		admin = "http://" + admin
	}
	return admin + "/gate"
}
