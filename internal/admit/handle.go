package admit

// A Handle is what gate.Gate embeds. Nothing in it is exported, so only bide's
// own packages can reach the Gate, through [Of].
type Handle struct{ gate Gate }

func (h *Handle) handle() *Handle { return h }

// Of returns the Gate inside g, or nil if g is.
func Of[T any, P interface {
	*T
	handle() *Handle
}](g P) *Gate {
	if g == nil {
		return nil
	}
	return &g.handle().gate
}

// An Option is what gate.Option embeds.
type Option struct{ apply func(*Settings) error }

func (o *Option) option() *Option { return o }

// NewOption returns a T that calls apply.
func NewOption[T any, P interface {
	*T
	option() *Option
}](apply func(*Settings) error) T {
	var option T
	P(&option).option().apply = apply
	return option
}

// Apply sets o on a gate that is not yet in use.
func (g *Gate) Apply(o Option) error {
	if o.apply == nil {
		return nil
	}
	return o.apply(&g.settings)
}
