package models

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidellm"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

// A client is one way to use an SDK.
type client struct {
	name    string
	connect func(sdk, *bidetest.MemoryServer) ask
}

var (
	withBide = client{"bidellm", connectBide}
	clients  = []client{withBide, {"its own retries", connectAlone}, {"hand-written limiters", connectLimited}}
)

func connectAlone(api sdk, server *bidetest.MemoryServer) ask {
	return api.connect(server.Client(), server.URL, true)
}

// connectBide declares the limits only if the provider states none.
func connectBide(api sdk, server *bidetest.MemoryServer) ask {
	connect := func(g *gate.Gate) ask {
		transport := bidellm.NewTransport(&bidehttp.Transport{Base: server.Transport, Gate: g})
		return api.connect(&http.Client{Transport: transport}, server.URL, false)
	}
	if api.statesQuotas {
		return connect(nil)
	}
	return byModel(func(l bidetest.ModelLimits) ask {
		return connect(must(gate.New(gate.Rate(l.Requests, time.Minute), gate.CostRate(l.Tokens, time.Minute))))
	})
}

// connectLimited puts a limiter in front of the SDK and its own retries.
func connectLimited(api sdk, server *bidetest.MemoryServer) ask {
	send := connectAlone(api, server)
	return byModel(func(l bidetest.ModelLimits) ask {
		var mu sync.Mutex
		reserve, turn := newLimiter(api.algorithm, l), time.Now()
		return func(ctx context.Context, j job, stream bool) (string, error) {
			tokens, output := api.charge(j)
			mu.Lock()
			turn = reserve(turn, tokens, output)
			wait := time.Until(turn)
			mu.Unlock()
			time.Sleep(wait)
			return send(ctx, j, stream)
		}
	})
}

func byModel(connect func(bidetest.ModelLimits) ask) ask {
	asks := map[string]ask{}
	for model, l := range limits {
		asks[model] = connect(l)
	}
	return func(ctx context.Context, j job, stream bool) (string, error) { return asks[j.model](ctx, j, stream) }
}
