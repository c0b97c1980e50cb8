package store

import "context"

// A Lister is a store that can say which keys it has, for an operator to look at.
type Lister interface {
	Store
	Keys(ctx context.Context) ([]Key, error)
}
