package bideredis

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/internal/replica"
)

const (
	// format is the version of the stored format. It is part of each key, so that
	// releases with different formats never read each other's values as their own.
	swapFormat = "v2"
)

var (
	//go:embed swap.lua
	swapSource string
	swapScript = redis.NewScript(swapSource)
)

// A store is a [replica.Store] with one string in Redis for each key.
type swapStore struct {
	client redis.Scripter
	prefix string
}

func (s *swapStore) Swap(ctx context.Context, swap replica.Swap) (replica.Stored, error) {
	format := swapFormat
	if swap.V1 {
		format = "v1"
	}
	name := fmt.Sprintf("%s%s:%x", s.prefix, format, swap.Key)
	keys := []string{name}
	if lease := leaseKey(s.prefix, name); lease != "" && swap.Value != nil {
		keys = append(keys, lease)
	}

	// Unless it is set up to, go-redis does not let a context end a read.
	done := make(chan *redis.Cmd, 1)
	args := []any{swap.Version, swap.Value, max(swap.TTL.Milliseconds(), 1), maxValue, swap.Process, swap.Lease.Milliseconds()}
	go func() {
		cmd := swapScript.Run(ctx, s.client, keys, args...)
		if redis.HasErrorPrefix(cmd.Err(), "TRYAGAIN") {
			// While a cluster moves a slot, it runs a script with two keys only if both exist.
			cmd = swapScript.Run(ctx, s.client, keys[:1], args...)
		}
		done <- cmd
	}()
	select {
	case cmd := <-done:
		stored, err := parse(cmd)
		if err != nil {
			return replica.Stored{}, fmt.Errorf("redis: %w", withoutEcho(err))
		}
		return stored, nil
	case <-ctx.Done():
		return replica.Stored{}, fmt.Errorf("redis: no answer in time: %w", ctx.Err())
	}
}

// leaseKey names the lease of a key. A cluster needs the two in one slot. It places a key
// by what is between its first braces, or by all of it if that is nothing.
func leaseKey(prefix, name string) string {
	_, rest, _ := strings.Cut(prefix, "{")
	switch {
	case strings.Index(rest, "}") > 0:
		return name + ":lease"
	case strings.ContainsAny(prefix, "{}"):
		return "" // no other name is sure to share its slot, so it does without
	}
	return prefix + "lease:{" + name + "}"
}

func parse(cmd *redis.Cmd) (replica.Stored, error) {
	reply, err := cmd.StringSlice()
	if err != nil {
		return replica.Stored{}, err
	}
	if len(reply) != 5 {
		return replica.Stored{}, errReply
	}
	seconds, err1 := strconv.ParseUint(reply[3], 10, 32)
	micros, err2 := strconv.ParseUint(reply[4], 10, 20)
	if err1 != nil || err2 != nil {
		return replica.Stored{}, errReply
	}
	return replica.Stored{
		Matched: reply[0] == "1", Version: reply[1], Value: []byte(reply[2]),
		Now: time.Unix(int64(seconds), int64(micros)*1000),
	}, nil
}
