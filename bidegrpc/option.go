package bidegrpc

import (
	"google.golang.org/grpc"

	"github.com/bide-go/bide"
)

// WithResend consents to sending a call again although the server may have run it, as
// for a request that carries an ID by which the server knows a repeat. It also lets
// [bide.Hedge] send the call twice at once.
func WithResend() grpc.CallOption {
	return option{apply: func(s *settings) { s.resend = true }}
}

// WithPolicy makes a call follow policy in place of its Interceptor's; nil is the
// defaults. The hooks are policy's too, so derive it with [bide.Policy.With] to keep
// the Interceptor's.
func WithPolicy(policy *bide.Policy) grpc.CallOption {
	return option{apply: func(s *settings) { s.policy = policy }}
}

// WithGateKey is [bide.WithGateKey] as an option, and wins over it: the gate tells calls
// apart by key in place of their credential. Use it for tenants whose credentials are
// grpc.PerRPCCredentials, which no interceptor sees. Only a digest of key is kept.
func WithGateKey(key string) grpc.CallOption {
	return option{apply: func(s *settings) { s.identity = key }}
}

type option struct {
	grpc.EmptyCallOption
	apply func(*settings)
}

// settings are what a call's options say.
type settings struct {
	policy   *bide.Policy
	resend   bool
	identity string

	// inputs go to each attempt. outputs are the options by which the caller learns how
	// the call went, so they wait for its end.
	inputs, outputs []grpc.CallOption
}

func (s *settings) read(options []grpc.CallOption) {
	for _, o := range options {
		switch o := o.(type) {
		case option:
			o.apply(s)
		case grpc.HeaderCallOption, grpc.TrailerCallOption, grpc.PeerCallOption, grpc.OnFinishCallOption:
			s.outputs = append(s.outputs, o)
		default:
			s.inputs = append(s.inputs, o)
		}
	}
}

// deliver tells the caller's options of the call's last attempt, and of its error.
func (s *settings) deliver(last *attempt, err error) {
	if last != nil && last.connected() {
		for _, o := range s.outputs {
			switch o := o.(type) {
			case grpc.HeaderCallOption:
				*o.HeaderAddr = last.header
			case grpc.TrailerCallOption:
				*o.TrailerAddr = last.trailer
			case grpc.PeerCallOption:
				*o.PeerAddr = last.peer
			}
		}
	}
	for _, o := range s.outputs {
		if o, ok := o.(grpc.OnFinishCallOption); ok {
			o.OnFinish(err)
		}
	}
}
