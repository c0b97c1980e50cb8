package bideredis

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/internal/store"
)

// format is the version of the stored format. It is part of each key, so that releases with
// different formats never read each other's values as their own.
const format = "v3"

// What the script does with a key that has no value, unless it is given one to start with.
const (
	startEmpty = ""
	sayAbsent  = "?"
)

var (
	//go:embed sync.lua
	syncSource string
	syncScript = redis.NewScript(syncSource)

	errReply = errors.New("the script's reply has the wrong shape")
)

// A redisStore is a [store.Store] with one string in Redis for each key.
type redisStore struct {
	client redis.Scripter
	prefix string
}

func (s *redisStore) name(format string, key store.Key) string {
	return fmt.Sprintf("%s%s:%x", s.prefix, format, key)
}

func (s *redisStore) Sync(ctx context.Context, r *store.Request) (*store.Reply, error) {
	// Unless it is set up to, go-redis does not let a context end a read. The goroutine may
	// outlive the call, so it is given nothing that is the caller's.
	op := operation{r.Key, encodeRequest(r), r.First, r.Writes(), costKeep(r)}
	var values []any
	done := make(chan error, 1)
	go func() {
		var err error
		values, err = s.run(ctx, op)
		done <- err
	}()

	select {
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("redis: %w", withoutEcho(err))
		}
		return s.reply(r, values)
	case <-ctx.Done():
		return nil, fmt.Errorf("redis: no answer in time: %w", ctx.Err())
	}
}

// An operation is what is needed of a [store.Request] to run it.
type operation struct {
	key           store.Key
	request       []byte
	first, writes bool
	costKeep      time.Duration
}

func (s *redisStore) run(ctx context.Context, op operation) ([]any, error) {
	keys := []string{s.name(format, op.key)}
	if !op.first {
		return syncScript.Run(ctx, s.client, keys, op.request, startEmpty).Slice()
	}
	older := s.olderSeeds(ctx, op)
	// Eval saves a round trip if the server has yet to see the script.
	values, err := syncScript.Eval(ctx, s.client, keys, op.request, sayAbsent).Slice()
	if err != nil || len(values) > 0 {
		return values, err
	}

	seed := startEmpty
	for i := 0; i < len(older) && seed == startEmpty; i++ {
		seed, err = older[i]()
		if err != nil {
			return nil, err
		}
	}
	if seed == startEmpty && !op.writes {
		return []any{int64(0), []any{}, []any{}}, nil
	}
	return syncScript.Run(ctx, s.client, keys, op.request, seed).Slice()
}

func (s *redisStore) reply(r *store.Request, values []any) (*store.Reply, error) {
	script := scriptReply{values: values}
	damaged := next[int64](&script) == 1
	stored := next[[]any](&script)
	numbers := next[[]any](&script)

	reply := new(store.Reply)
	if damaged {
		reply.Damage = fmt.Errorf("%s is damaged", s.name(format, r.Key))
	}
	for _, fields := range stored {
		script.values, _ = fields.([]any)
		name := next[string](&script)
		data := next[string](&script)
		age := next[int64](&script)
		reply.Facts = append(reply.Facts, store.Fact{Name: name, Data: []byte(data), Age: time.Duration(age)})
	}
	slices.SortFunc(reply.Facts, func(a, b store.Fact) int { return strings.Compare(a.Name, b.Name) })

	script.values = numbers
	for range r.Turns {
		reply.Turns = append(reply.Turns, script.result())
	}
	for range r.Draws {
		reply.Draws = append(reply.Draws, script.result())
	}
	if script.malformed {
		return nil, errReply
	}
	return reply, nil
}

// A scriptReply is the part of a script's reply that has not been read.
type scriptReply struct {
	values    []any
	malformed bool
}

func next[T int64 | string | []any](r *scriptReply) (value T) {
	ok := len(r.values) > 0
	if ok {
		value, ok = r.values[0].(T)
		r.values = r.values[1:]
	}
	r.malformed = r.malformed || !ok
	return value
}

func (r *scriptReply) result() store.Result {
	granted := next[int64](r)
	wait := next[int64](r)
	drawn := next[int64](r)
	return store.Result{Granted: granted, Wait: time.Duration(wait), Drawn: drawn}
}
