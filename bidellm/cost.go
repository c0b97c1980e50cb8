package bidellm

import (
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

const (
	// usualOutput is the first guess at an answer's tokens, after any thinking, where only
	// those that are written count. Programs often ask for many times more than they get.
	usualOutput = 1000

	// cacheLife is how long Anthropic keeps a prefix after its last use, at the least.
	cacheLife = 5 * time.Minute

	// maxRemembered bounds the kinds of prompt, and the prefixes, that a history holds.
	maxRemembered = 4096
)

// A rule is how a provider charges a prompt against its limit on tokens.
type rule uint8

const (
	inputPlusMax    rule = iota // Azure and Groq, and the most that any is known to charge
	inputOrMax                  // OpenAI: the larger
	inputAndWritten             // Anthropic, where what is read from the cache is free
	inputOnly                   // Gemini
)

// ruleOf goes by the host where several providers share a protocol.
func ruleOf(u *url.URL) rule {
	host := "." + strings.ToLower(u.Hostname())
	switch {
	case strings.HasSuffix(host, ".api.openai.com"):
		return inputOrMax
	case host == ".api.anthropic.com", endsInAny(u.Path, "/messages", ":rawPredict", ":streamRawPredict"):
		return inputAndWritten
	case host == ".generativelanguage.googleapis.com", endsInAny(u.Path, "Content", "Contents"):
		return inputOnly
	}
	return inputPlusMax
}

// A kind is the part of a model's prompts that one correction holds for.
type kind struct {
	model string
	part  part
}

type part uint8

const (
	plainInput     part = iota
	newPrefixInput      // of prompts that use the cache, with a prefix that has not been seen
	afterPrefix         // what follows a prefix that should be in the cache
	plainOutput
	thinkingOutput
)

// A guess is a count of tokens, made from the request alone.
type guess struct {
	kind   kind
	tokens int
}

// A correction holds what replies have lately counted, and what was guessed for them.
type correction struct{ counted, guessed, replies float64 }

const (
	// keep makes a correction follow about the last twenty replies.
	keep = 0.95
	// firstTokens are taken to have been guessed right, so that a tiny prompt teaches little.
	firstTokens = 50
	// firstAnswers is how many short answers the first guess at the output weighs as much as.
	firstAnswers = 10
	// mostRatio bounds what is blamed on a prompt's length. More is a fixed addition,
	// such as a stored document, and does not grow with it.
	mostRatio = 4
)

func (c correction) add(counted, guessed int) correction {
	return correction{c.counted*keep + float64(counted), c.guessed*keep + float64(guessed), c.replies*keep + 1}
}

func (c correction) apply(tokens int) int {
	scaled := float64(tokens) * (c.counted + firstTokens) / (c.guessed + firstTokens)
	most := float64(tokens)*mostRatio + c.counted/max(c.replies, 1)
	return max(int(min(scaled, most)), 1)
}

// A history learns from the usage in replies what prompts cost. It is safe for
// concurrent use, and calls nothing under its lock.
type history struct {
	mu          sync.Mutex
	corrections map[kind]correction
	answered    map[prefix]time.Time
}

type prefix struct {
	model string
	hash  uint64
}

// cost is the best estimate for p, were it sent now.
func (h *history) cost(p prompt) limit.Cost {
	c := limit.Cost{Units: 1, Input: h.correct(h.guessInput(p)), Output: max(p.output, 1)}
	switch p.rule {
	case inputPlusMax:
		c.Tokens = c.Input + p.output
	case inputOrMax:
		c.Tokens = max(c.Input, p.output)
	case inputAndWritten:
		c.Output = min(c.Output, h.correct(guessOutput(p)))
		c.Tokens = c.Input + c.Output
	case inputOnly:
		c.Tokens = c.Input
	}
	return c
}

func (h *history) guessInput(p prompt) guess {
	if !p.caches || p.rule != inputAndWritten {
		return guess{kind{p.model, plainInput}, p.input}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.answered[prefix{p.model, p.prefix}]) < cacheLife {
		return guess{kind{p.model, afterPrefix}, max(p.input-p.marked, 1)}
	}
	return guess{kind{p.model, newPrefixInput}, p.input}
}

func guessOutput(p prompt) guess {
	g := guess{kind{p.model, plainOutput}, min(p.output, p.thinking+usualOutput)}
	if p.thinking > 0 {
		g.kind.part = thinkingOutput
	}
	return g
}

func (h *history) correct(g guess) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.corrections[g.kind].apply(g.tokens)
}

// learn takes in what a reply counted for g.
func (h *history) learn(g guess, counted int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c, known := h.corrections[g.kind]
	if !known && g.kind.part >= plainOutput && counted < g.tokens {
		// The shortest answers come back first, so the guess is given up only slowly.
		weight := float64(firstAnswers * g.tokens)
		c = correction{weight, weight, firstAnswers}
	}
	remember(&h.corrections, g.kind, c.add(counted, g.tokens))
}

// cached notes that an answer to p has begun, which puts its prefix in the cache.
func (h *history) cached(p prompt) {
	if p.prefix == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	remember(&h.answered, prefix{p.model, p.prefix}, time.Now())
}

// remember starts again when a map is full. One reply restores what is still in use.
func remember[K comparable, V any](m *map[K]V, key K, v V) {
	if *m == nil || len(*m) >= maxRemembered {
		*m = map[K]V{}
	}
	(*m)[key] = v
}
