package bideredis

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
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
	keys := map[store.Key]bool{} // a scan may repeat one
	scan := func(ctx context.Context, node *redis.Client) error {
		for cursor := uint64(0); ; {
			names, next, err := node.Scan(ctx, cursor, pattern, scanBatch).Result()
			mu.Lock()
			for _, name := range names {
				key, err := hex.DecodeString(strings.TrimPrefix(name, start))
				if err == nil && len(key) == len(store.Key{}) {
					keys[store.Key(key)] = true
				}
			}
			mu.Unlock()
			if err != nil || next == 0 {
				return err
			}
			cursor = next
		}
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
	return slices.Collect(maps.Keys(keys)), nil
}
