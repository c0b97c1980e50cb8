package bidetest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/bide-go/bide/internal/allowance"
)

// Models configure a [ModelServer]. Limits is required. The functions must be
// safe for concurrent use.
type Models struct {
	// Limits has an entry for each model, by name. Other names get 404.
	Limits map[string]ModelLimits

	// Count returns the tokens in a prompt's text. If nil, four bytes are a token.
	Count func(text string) int

	// Answer is called for each prompt that the limits admit. If nil, the answer
	// is "ok", at once.
	Answer func(Prompt) Answer
}

// ModelLimits are what one model allows in a minute; 0 is no limit. Each is a
// bucket that starts full and refills evenly. In Gemini's protocol it is refilled
// all at once, with each minute of the clock, as Google's quotas are.
type ModelLimits struct {
	Requests int

	// Tokens is charged on arrival, for the prompt. In OpenAI's protocol the charge
	// is the request's max_tokens, if that is more. In Anthropic's, a prefix
	// that is marked with cache_control is free for five minutes after an answer.
	Tokens int

	// OutputTokens is charged as answers are written, in Anthropic's protocol only.
	// Prompts are refused while it is overdrawn.
	OutputTokens int
}

// A Prompt is a request that a [ModelServer] admitted.
type Prompt struct {
	Model          string
	Text           string // of all its messages, joined
	Tokens         int    // in Text
	MaxTokens      int    // 0 if not given
	Stream         bool
	ThinkingBudget int // Anthropic's budget_tokens; 0 if not given
}

// An Answer is a model's reply to one [Prompt].
type Answer struct {
	Text   string // a stream sends it a word at a time
	Tokens int    // what Text counts for; 0 means one for each word

	// Thinking is the tokens that are written before the first word, and not shown.
	// They count as output.
	Thinking int

	// FirstToken is the time until the first word, and Duration the time until
	// the last, if that is later. A stream's opening events come at once.
	FirstToken, Duration time.Duration

	// Fault, if set, ends the answer after FaultAfter of its words. A stream reports
	// it as an event, under status 200.
	Fault      Fault
	FaultAfter int
}

// A Fault is an error that a [ModelServer] words as the provider would.
type Fault int

// The faults. The zero Fault is none.
const (
	Overloaded  Fault = iota + 1 // 503, or Anthropic's 529
	RateLimited                  // 429
	ServerError                  // 500
)

// A ModelServer is a handler that plays a language model's API, with limits for
// each model. The end of a request's path picks the protocol:
//
//   - /chat/completions is OpenAI's, with x-ratelimit headers.
//   - /messages is Anthropic's, with anthropic-ratelimit headers.
//   - :generateContent or :streamGenerateContent is Gemini's, which states no quota.
//   - :batchGenerateContent starts one of Gemini's batch jobs, which no limit counts.
//
// It is safe for concurrent use. Make one with [NewModelServer].
type ModelServer struct {
	models Models
	quotas map[string]*modelQuotas

	mu                sync.Mutex                      // also for each model's quotas
	cache             map[[sha256.Size]byte]time.Time // when each prefix was last used
	accepted, refused int
}

// NewModelServer returns a ModelServer with every allowance unspent. Like
// httptest's constructors, it panics if its argument makes no sense.
func NewModelServer(m Models) *ModelServer {
	if len(m.Limits) == 0 {
		panic("bidetest: Limits must name at least one model")
	}
	if m.Count == nil {
		m.Count = func(text string) int { return (len(text) + 3) / 4 }
	}
	if m.Answer == nil {
		m.Answer = func(Prompt) Answer { return Answer{Text: "ok"} }
	}
	s := &ModelServer{models: m, quotas: map[string]*modelQuotas{}, cache: map[[sha256.Size]byte]time.Time{}}
	for name, l := range m.Limits {
		if min(l.Requests, l.Tokens, l.OutputTokens) < 0 {
			panic(fmt.Sprintf("bidetest: the limits of %q must not be negative, got %+v", name, l))
		}
		s.quotas[name] = newModelQuotas(l)
	}
	return s
}

// Totals counts the prompts that the limits have admitted and refused so far.
func (s *ModelServer) Totals() (accepted, refused int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.accepted, s.refused
}

// ServeHTTP judges a prompt when it arrives, then refuses or answers it.
func (s *ModelServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, ":batchGenerateContent") {
		_, _ = io.Copy(io.Discard, r.Body) // the client may have left
		writeJSON(w, http.StatusOK, `{"name":"batches/test","metadata":{"state":"BATCH_STATE_PENDING"}}`)
		return
	}
	api := protocolOf(r)
	if api == nil {
		http.Error(w, "bidetest: no model API has "+r.Method+" at this path", http.StatusNotFound)
		return
	}
	p, refusal := s.readPrompt(r)
	if refusal != nil {
		fail(w, api, *refusal)
		return
	}
	seen, refusal := s.admit(api, &p)
	if refusal != nil {
		api.describe(w.Header(), seen, refusal.wait)
		fail(w, api, *refusal)
		return
	}
	if p.Stream {
		s.keepPrefixes(p)
	}
	s.answer(w, r, api, p, seen)
	s.keepPrefixes(p)
}

// cacheLife is how long a prefix is kept after its last use.
const cacheLife = 5 * time.Minute

func (s *ModelServer) keepPrefixes(p prompt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, prefix := range p.prefixes {
		if prefix.marked {
			s.cache[prefix.digest] = time.Now()
		}
	}
}

// admit charges for what is not cached of p, or refuses it. It returns the quotas as it left them.
func (s *ModelServer) admit(api protocol, p *prompt) (modelQuotas, *problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, prefix := range p.prefixes {
		if time.Since(s.cache[prefix.digest]) < cacheLife {
			p.cached = prefix.tokens
		}
	}
	q := s.quotas[p.Model]
	refusal := q.admit(api.charge(*p), time.Now())
	if refusal != nil {
		s.refused++
	} else {
		s.accepted++
	}
	return *q, refusal
}

// chargeOutput returns the model's output quota after the charge.
func (s *ModelServer) chargeOutput(model string, tokens float64) allowance.Allowance {
	s.mu.Lock()
	defer s.mu.Unlock()
	output := &s.quotas[model].output
	output.Advance(time.Now())
	output.Take(tokens)
	return *output
}

// thinkingSteps is how many parts an answer's thinking is charged in.
const thinkingSteps = 10

// answer writes p's answer in its own time. The headers state the requests and
// the input as they stood on arrival, as the providers' do, however late they go.
func (s *ModelServer) answer(w http.ResponseWriter, r *http.Request, api protocol, p prompt, seen modelQuotas) {
	a := s.models.Answer(p.Prompt)
	words := strings.SplitAfter(a.Text, " ")
	a.Tokens = cmp.Or(a.Tokens, len(words))
	send := func(events ...event) {
		if p.Stream {
			writeEvents(w, events)
		}
	}
	if p.Stream {
		api.describe(w.Header(), seen, 0)
		w.Header().Set("Content-Type", "text/event-stream")
	}
	send(api.opening(p)...)

	write := func(tokens float64) {
		if api.charge(p).output {
			seen.output = s.chargeOutput(p.Model, tokens)
		}
	}
	for range thinkingSteps {
		pause(r.Context(), a.FirstToken/thinkingSteps)
		write(float64(a.Thinking) / thinkingSteps)
	}
	if len(words) == 1 {
		pause(r.Context(), a.Duration-a.FirstToken)
	}
	for i, word := range words {
		if i > 0 {
			pause(r.Context(), (a.Duration-a.FirstToken)/time.Duration(len(words)-1))
		}
		if a.Fault != 0 && i >= a.FaultAfter {
			break
		}
		write(float64(a.Tokens) / float64(len(words)))
		send(api.word(p, word))
	}
	a.Tokens += a.Thinking // as the usage states it

	if !p.Stream {
		api.describe(w.Header(), seen, 0)
	}
	switch {
	case p.Stream && a.Fault != 0:
		_, e := api.failure(a.Fault.problem())
		send(e)
	case p.Stream:
		send(api.closing(p, a)...)
	case a.Fault != 0:
		fail(w, api, a.Fault.problem())
	default:
		writeJSON(w, http.StatusOK, api.whole(p, a))
	}
}

func (f Fault) problem() problem {
	switch f {
	case Overloaded:
		return problem{status: http.StatusServiceUnavailable, message: "The model is overloaded."}
	case RateLimited:
		return problem{status: http.StatusTooManyRequests, message: "Rate limit reached."}
	}
	return problem{status: http.StatusInternalServerError, message: "The server had an error."}
}
