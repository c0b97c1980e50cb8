package storetest_test

import (
	"testing"
	"time"

	"github.com/bide-go/bide/internal/store"
	"github.com/bide-go/bide/internal/testkit/storetest"
)

func TestMemoryConforms(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return storetest.NewMemory() })
}

func TestMemoryKeepsTheContract(t *testing.T) {
	m := storetest.NewMemory()
	storetest.Conform(t, storetest.Subject{
		Open:   func() store.Store { return m },
		Step:   func(_ store.Key, d time.Duration) { m.Step(d) },
		Freeze: m.Freeze,
	})
}
