package models

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidetest"
)

const (
	batchSize       = 2000
	maxTokens       = 4096
	tokensPerSecond = 50 // of an answer
	answerText      = "one two three"
	firstToken      = time.Second
	overloadShare   = 0.02 // of streams
)

// Tokens bind the large model. Requests bind the small one, or output where that counts.
var limits = map[string]bidetest.ModelLimits{
	"large": {Requests: 500, Tokens: 400_000, OutputTokens: 160_000},
	"small": {Requests: 80, Tokens: 2_000_000, OutputTokens: 100_000},
}

// A scenario is one way for the server to count, and to answer.
type scenario struct {
	least, most float64 // the server's count of a prompt, over bytes ÷ 4
	stream      bool
}

var scenarios = []scenario{
	{0.7, 0.7, false}, {1.3, 1.3, false}, {0.7, 1.3, false},
	{0.7, 0.7, true}, {1.3, 1.3, true}, {0.7, 1.3, true},
}

func (s scenario) String() string {
	return fmt.Sprintf("count=%v-%v,stream=%t", s.least, s.most, s.stream)
}

// A job is one prompt of the batch.
type job struct {
	id       int
	model    string
	words    int // of four bytes
	tokens   int // as the server counts them
	takes    time.Duration
	overload bool // its first stream opens on one
}

func (j job) text() string { return fmt.Sprint(j.id, " ", strings.Repeat("abc ", j.words)) }

func (j job) output() int { return int(j.takes.Seconds() * tokensPerSecond) }

func (s scenario) jobs(n int) []job {
	dice := rand.New(rand.NewPCG(*seed, 2))
	jobs := make([]job, n)
	for i := range jobs {
		words := 100 * math.Pow(500, dice.Float64())
		jobs[i] = job{
			id: i, model: []string{"large", "small"}[i%2], words: int(words),
			tokens: int(words * (s.least + (s.most-s.least)*dice.Float64())),
			takes:  2*time.Second + time.Duration(dice.Int64N(int64(58*time.Second))),
		}
	}
	for _, i := range dice.Perm(n)[:int(overloadShare*float64(n))] {
		jobs[i].overload = s.stream
	}
	return jobs
}

func newServer(jobs []job) *bidetest.ModelServer {
	jobOf := func(text string) job {
		id, _, _ := strings.Cut(text, " ")
		return jobs[must(strconv.Atoi(id))]
	}
	var admitted sync.Map
	return bidetest.NewModelServer(bidetest.Models{
		Limits: limits,
		Count:  func(text string) int { return jobOf(text).tokens },
		Answer: func(p bidetest.Prompt) bidetest.Answer {
			j := jobOf(p.Text)
			a := bidetest.Answer{Text: answerText, Tokens: j.output(), FirstToken: firstToken, Duration: j.takes}
			if _, again := admitted.LoadOrStore(j.id, true); j.overload && !again {
				a.Fault = bidetest.Overloaded
			}
			return a
		},
	})
}

// ideal is when a model's last answer ends, if each prompt goes in its turn, at
// the instant when there is room for it and its answer.
func ideal(api sdk, jobs []job, model string, start time.Time) (end time.Duration) {
	reserve, at := newLimiter(api.algorithm, limits[model]), start
	for _, j := range jobs {
		if j.model != model {
			continue
		}
		tokens, output := api.charge(j)
		if j.overload {
			at = reserve(at, tokens, 0)
		}
		at = reserve(at, tokens, output)
		end = max(end, at.Sub(start)+j.takes)
	}
	return end
}

// A result is how a batch went.
type result struct {
	completed int
	refused   float64 // for each 100 prompts
	time      float64 // over the ideal, for the model that is furthest behind it
	err       error   // one of those that lost a prompt
}

// play starts n prompts at once.
func play(t *testing.T, api sdk, c client, s scenario, n int) (r result) {
	synctest.Test(t, func(t *testing.T) {
		jobs := s.jobs(n)
		models := newServer(jobs)
		server := bidetest.NewMemoryServer(models)
		defer server.Close()
		ask := c.connect(api, server)

		var mu sync.Mutex
		var callers sync.WaitGroup
		start, ends := time.Now(), map[string]time.Duration{}
		for _, j := range jobs {
			callers.Go(func() {
				text, err := ask(t.Context(), j, s.stream)
				mu.Lock()
				defer mu.Unlock()
				ends[j.model] = time.Since(start)
				switch {
				case err != nil:
					r.err = err
				case text != answerText:
					t.Errorf("prompt %d was answered %q", j.id, text)
				default:
					r.completed++
				}
			})
		}
		callers.Wait()

		_, refused := models.Totals()
		r.refused = 100 * float64(refused) / float64(n)
		for model, end := range ends {
			r.time = max(r.time, end.Seconds()/ideal(api, jobs, model, start).Seconds())
		}
	})
	return r
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
