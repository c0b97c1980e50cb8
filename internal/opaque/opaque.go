// Package opaque lets a public struct hold a value that only bide's own packages can reach. So
// godoc shows bide.Policy, gate.Gate and gate.Option with no fields.
package opaque

// A Box is what such a struct embeds, under a name that is not exported.
type Box[T any] struct{ value T }

func (b *Box[T]) open() *T { return &b.value }

// A holder points to a struct that embeds a Box.
type holder[S, T any] interface {
	*S
	open() *T
}

// Open returns the value inside s; nil if s is.
func Open[S, T any, P holder[S, T]](s P) *T {
	if s == nil {
		return nil
	}
	return s.open()
}

// New returns an S that holds value.
func New[S, T any, P holder[S, T]](value T) (s S) {
	*P(&s).open() = value
	return s
}
