package bideredis

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/internal/store"
)

// scanBatch trades round trips against how long one step keeps the server busy.
const scanBatch = 1000

// Keys implements [store.Lister]. It takes SCAN, which a gate never needs.
func (s *redisStore) Keys(ctx context.Context) ([]store.Key, error) {
	start := s.prefix + format + ":"
	pattern := regexp.MustCompile(`[*?[\]\\]`).ReplaceAllString(start, `\$0`) + "*"
	var mu sync.Mutex
	var keys []store.Key
	scan := func(ctx context.Context, node *redis.Client) error {
		names := node.Scan(ctx, 0, pattern, scanBatch).Iterator()
		for names.Next(ctx) {
			key, err := hex.DecodeString(strings.TrimPrefix(names.Val(), start))
			if err == nil && len(key) == len(store.Key{}) {
				mu.Lock()
				keys = append(keys, store.Key(key))
				mu.Unlock()
			}
		}
		return names.Err()
	}

	err := errors.ErrUnsupported
	switch client := s.client.(type) {
	case *redis.Client:
		err = scan(ctx, client)
	case *redis.ClusterClient:
		err = client.ForEachMaster(ctx, scan)
	}
	if err != nil {
		return nil, fmt.Errorf("redis: %w", withoutEcho(err))
	}
	return keys, nil
}
