package bidellm

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/testkit/storetest"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

const (
	chatPath     = "/v1/chat/completions"
	messagesPath = "/v1/messages"
)

// A batch is 300 prompts of 100 to 50,000 tokens, with answers of 2 to 60 s. To save
// time, each is sent as its number, and its estimate is given. Package bench/models
// sends real ones.
type batch struct {
	path        string
	limits      bidetest.ModelLimits
	least, most float64 // the server's count over the estimate
	output      int     // tokens in a second of an answer
	stream      bool
	slack       float64      // more time to allow, as a share, for the room that whole minutes leave unused
	gates       []*gate.Gate // one for each process; nil for one with the defaults
}

// check wants every prompt answered, under 2% refused after the start, and no more than 5%
// over the time that the limits need.
func (b batch) check(t *testing.T) {
	const n, coldTime = 300, 10 * time.Second
	dice := rand.New(rand.NewPCG(1, 2))
	var estimates, counts [n]int
	var answers [n]bidetest.Answer
	var input, output float64
	for i := range n {
		estimates[i] = int(100 * math.Pow(500, dice.Float64()))
		counts[i] = int(float64(estimates[i]) * (b.least + (b.most-b.least)*dice.Float64()))
		seconds := 2 + dice.IntN(59)
		answers[i] = bidetest.Answer{Text: "a b c", Tokens: b.output * seconds, FirstToken: time.Second, Duration: time.Duration(seconds) * time.Second}
		input, output = input+float64(counts[i]), output+float64(answers[i].Tokens)
	}
	models := bidetest.NewModelServer(bidetest.Models{
		Limits: map[string]bidetest.ModelLimits{"large": b.limits},
		Count:  func(text string) int { return counts[must(strconv.Atoi(text))] },
		Answer: func(p bidetest.Prompt) bidetest.Answer { return answers[must(strconv.Atoi(p.Text))] },
	})
	if b.gates == nil {
		b.gates = []*gate.Gate{nil}
	}
	var clients []*http.Client
	for _, g := range b.gates {
		clients = append(clients, serve(t, &bidehttp.Transport{Gate: g}, models))
	}

	start := time.Now()
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			time.Sleep(time.Duration(i)) // for the same order in each run
			body := fmt.Sprintf(`{"model":"large","stream":%t,"messages":[{"content":"%d"}]}`, b.stream, i)
			req := must(http.NewRequest(http.MethodPost, "http://models.test"+b.path, strings.NewReader(body)))
			p := prompt{model: "large", asks: true, input: estimates[i], rule: ruleOf(req.URL)}
			if b.output > 0 {
				p.output = 32_000
			}
			if resp, err := clients[i%len(clients)].Transport.(*transport).start(req, &call{prompt: p}); err == nil {
				text(t, resp)
			}
		})
	}
	// A cold start goes faster while nothing is refused, so only a refusal ends it before an answer.
	time.Sleep(coldTime)
	_, cold := models.Totals()
	calls.Wait()

	// The first minute's worth is there at once, and the last answer takes up to a minute.
	minutes := max(n/float64(b.limits.Requests), input/float64(b.limits.Tokens), output/float64(max(b.limits.OutputTokens, 1)))
	if answered, refused := models.Totals(); answered != n || cold > n/10 || refused-cold >= n/50 || time.Since(start).Minutes() > (1.05+b.slack)*minutes {
		t.Errorf("%d answered and %d refused (%d at first) in %v; the limits need %.1f minutes", answered, refused, cold, time.Since(start), minutes)
	}
}

func TestABatchFinishesWholeAndInTime(t *testing.T) {
	for name, b := range map[string]batch{
		"the server counts less":       {path: chatPath, limits: bidetest.ModelLimits{Requests: 500, Tokens: 150_000}, least: 0.7, most: 0.7},
		"the server counts more":       {path: chatPath, limits: bidetest.ModelLimits{Requests: 500, Tokens: 150_000}, least: 1.3, most: 1.3},
		"each count is off its way":    {path: chatPath, limits: bidetest.ModelLimits{Requests: 500, Tokens: 150_000}, least: 0.7, most: 1.3},
		"the server counts threefold":  {path: chatPath, limits: bidetest.ModelLimits{Requests: 500, Tokens: 400_000}, least: 3, most: 3},
		"requests bind":                {path: chatPath, limits: bidetest.ModelLimits{Requests: 20, Tokens: 2e6}, least: 1, most: 1},
		"input binds, and is rounded":  {path: messagesPath, limits: bidetest.ModelLimits{Requests: 500, Tokens: 150_000, OutputTokens: 1e6}, least: 0.7, most: 1.3, output: 50},
		"most input is cached":         {path: messagesPath, limits: bidetest.ModelLimits{Requests: 30, Tokens: 40_000, OutputTokens: 1e6}, least: 0.1, most: 0.1, output: 50},
		"output binds":                 {path: messagesPath, limits: bidetest.ModelLimits{Requests: 500, Tokens: 2e6, OutputTokens: 30_000}, least: 1, most: 1, output: 50},
		"output is far under its most": {path: messagesPath, limits: bidetest.ModelLimits{Requests: 500, Tokens: 2e6, OutputTokens: 4000}, least: 1, most: 1, output: 5},
	} {
		for _, b.stream = range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, stream=%t", name, b.stream), func(t *testing.T) {
				if !b.stream {
					testserver.Slow(t)
				}
				synctest.Test(t, b.check)
			})
		}
	}
}

func TestAFewGoUntilTheQuotasAreKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		models := bidetest.NewModelServer(bidetest.Models{
			Limits: map[string]bidetest.ModelLimits{"large": {Requests: 1000}},
			Answer: func(bidetest.Prompt) bidetest.Answer { return bidetest.Answer{Duration: time.Second} },
		})
		client := serve(t, &bidehttp.Transport{}, models)
		for range 100 {
			go func() { text(t, must(post(t.Context(), client, chatPath, `{"model":"large"}`))) }()
		}
		time.Sleep(900 * time.Millisecond)
		cold, _ := models.Totals()
		time.Sleep(200 * time.Millisecond)
		if warm, _ := models.Totals(); cold < 2 || cold > 10 || warm != 100 {
			t.Errorf("%d went before the first reply, and %d just after it", cold, warm)
		}
		time.Sleep(time.Minute)
	})
}

func TestOnlyTheCallersOwnBoundsEndAWaitInAMovingQueue(t *testing.T) {
	const n = 40 // 20 minutes' worth
	for name, c := range map[string]struct {
		option      bide.Option
		deadline    time.Duration
		least, most int64
	}{
		"none":       {deadline: 24 * time.Hour, least: n, most: n},
		"a MaxWait":  {bide.MaxWait(5 * time.Minute), 24 * time.Hour, 11, 13},
		"a deadline": {deadline: 10 * time.Minute, least: 20, most: 22},
	} {
		synctest.Test(t, func(t *testing.T) {
			models := bidetest.NewModelServer(bidetest.Models{Limits: map[string]bidetest.ModelLimits{"large": {Requests: 2}}})
			client := serve(t, &bidehttp.Transport{Policy: must(bide.NewPolicy(c.option))}, models)
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			var answered atomic.Int64
			var calls sync.WaitGroup
			for range n {
				calls.Go(func() {
					if resp, err := post(ctx, client, chatPath, hello); err == nil && strings.Contains(text(t, resp), "[DONE]") {
						answered.Add(1)
					}
				})
				time.Sleep(time.Millisecond)
			}
			calls.Wait()
			if got := answered.Load(); got < c.least || got > c.most {
				t.Errorf("%s: %d answered, want %d to %d", name, got, c.least, c.most)
			}
		})
	}
}

func TestASnapshotShowsTheModelAndItsRoomButNoCredential(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := new(gate.Gate)
		client := serve(t, &bidehttp.Transport{Gate: g}, bidetest.NewModelServer(bidetest.Models{
			Limits: map[string]bidetest.ModelLimits{"large": {Requests: 60, Tokens: 1000}},
		}))
		req := must(http.NewRequest(http.MethodPost, "http://models.test"+chatPath+"?key=sk-secret", strings.NewReader(hello)))
		req.Header.Set("Authorization", "Bearer sk-secret")
		text(t, must(client.Do(req)))

		states := g.Snapshot()
		if len(states) != 1 || !strings.Contains(states[0].Key, "large") || strings.Contains(fmt.Sprint(states), "secret") {
			t.Fatalf("got %+v", states)
		}
		var rooms string
		for _, q := range states[0].Quotas() {
			rooms += fmt.Sprintf("%s %d/%d; ", q.Name, q.Room, q.Limit)
		}
		if want := "requests 59/60; tokens 998/1000; "; rooms != want {
			t.Errorf("got %q, want %q", rooms, want)
		}
	})
}

func TestABatchFinishesAsWellFromTwoProcessesWithAStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storetest.Away(storetest.NewMemory(), time.Millisecond)
		process := func() *gate.Gate { return must(gate.New(storetest.Share(store, time.Second))) }
		batch{
			path: messagesPath, limits: bidetest.ModelLimits{Requests: 500, Tokens: 150_000, OutputTokens: 1e6}, least: 1.3, most: 1.3, output: 50,
			gates: []*gate.Gate{process(), process()},
		}.check(t)
		time.Sleep(time.Minute) // for the last writes
	})
}

func TestADeclaredLimitIsCorrectedFromGeminisUsage(t *testing.T) {
	for _, count := range []float64{0.7, 1.3} {
		for verb, stream := range map[string]bool{"generateContent": false, "streamGenerateContent": true} {
			synctest.Test(t, func(t *testing.T) {
				batch{
					path: "/v1beta/models/large:" + verb, limits: bidetest.ModelLimits{Requests: 500, Tokens: 200_000}, least: count, most: count,
					stream: stream, slack: 0.15, gates: []*gate.Gate{must(gate.New(gate.CostRate(200_000, time.Minute)))},
				}.check(t)
			})
		}
	}
}
