package storetest_test

import (
	"testing"

	"github.com/bide-go/bide/internal/storetest"
)

func TestMemoryConforms(t *testing.T) { storetest.Run(t, new(storetest.Memory)) }
