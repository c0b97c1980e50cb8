package bidellm

import (
	"bytes"
	"encoding/json"
	"hash/maphash"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

const (
	// bytesPerToken is the providers' own rule of thumb. It is counted in UTF-8, so
	// that it is not far off for other scripts either.
	bytesPerToken = 4

	// mediaTokens is the most that an image, a sound or a file counts for. Their
	// real cost, of that order, has little to do with their length.
	mediaTokens = 800

	maxModelName = 200
	maxOutput    = 1 << 24 // keeps sums of tokens far from overflow

	// cacheControl is the key that marks the end of a prefix for Anthropic's cache.
	cacheControl = "cache_control"

	byteOrderMark = "\uFEFF"
)

// A prompt is what is known of a request to a model.
type prompt struct {
	model string // "" if the request runs none
	name  span   // of the model in the body; zero if that has none
	rule  rule

	// asks is set if the request only asks for an answer. Others that name a model
	// create something, such as an agent or a tuning job.
	asks bool

	input    int // estimated tokens
	output   int // the most tokens asked for, over all choices; 0 if not given
	thinking int // the part of output that is meant for thinking

	caches bool   // it asks for a part to be cached
	prefix uint64 // a hash of that part; 0 if it is not marked
	marked int    // its estimated tokens
}

// A span is where something starts and ends in a body or a path.
type span struct{ start, end int }

// parsePrompt reads a POST of body to u.
func parsePrompt(u *url.URL, body []byte) prompt {
	p, ok := parseFields(body)
	path := u.EscapedPath()
	if name, found := findModel(path); found {
		p.model, _ = url.PathUnescape(path[name.start:name.end])
		p.asks = true
	}
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	if !ok || p.model == "" || len(p.model) > maxModelName || strings.ContainsFunc(p.model, unprintable) {
		return prompt{}
	}
	if countsTokens(path) {
		return prompt{name: p.name}
	}
	p.asks = p.asks || endsInAny(path, "/completions", "/messages", "/responses")
	p.rule = ruleOf(u)
	return p
}

// parseFields takes every field but the settings for input, so that it need not
// know each protocol's names for messages, instructions and tools.
func parseFields(body []byte) (p prompt, ok bool) {
	s := scanner{data: body, at: len(body) - len(bytes.TrimPrefix(body, []byte(byteOrderMark)))}
	if !s.take('{') {
		return p, false
	}
	var tools, system, messages field
	var thinking []byte
	size, choices := 0, 1
	for !s.take('}') && !s.broken {
		key := s.quoted()
		f := s.field(key)
		switch string(key) {
		case "model":
			_ = json.Unmarshal(f.json, &p.model) // another type names none
			p.name = span{s.at - len(f.json), s.at}
			continue
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			p.output = max(p.output, countIn(f.json))
			continue
		case "n", "best_of":
			choices = max(choices, countIn(f.json))
			continue
		case "thinking":
			thinking = f.json
			continue
		case cacheControl:
			p.caches = !isEmpty(f.json)
		case "tools":
			tools = f
		case "system":
			system = f
		case "messages":
			messages, p.asks = f, true
		case "prompt", "input", "query":
			p.asks = true
		}
		size += f.text
	}
	p.input = max(tokensIn(size), 1)
	p.output = int(min(int64(p.output)*int64(choices), maxOutput))
	p.thinking = thinkingIn(thinking, p.output)
	p.prefix, p.marked = markedPrefix(tools, system, messages)
	p.caches = p.caches || p.prefix != 0
	return p, !s.broken
}

func tokensIn(text int) int { return (text + bytesPerToken - 1) / bytesPerToken }

func countIn(number []byte) int {
	n, err := strconv.ParseFloat(string(number), 64)
	if err != nil || !(n > 0) { // which NaN is not
		return 0
	}
	return int(min(n, maxOutput))
}

// thinkingIn reads Anthropic's setting. A model that decides for itself is taken to
// think for half of its output.
func thinkingIn(setting []byte, output int) int {
	var thinking struct {
		Type   string
		Budget value `json:"budget_tokens"`
	}
	switch {
	case json.Unmarshal(setting, &thinking) != nil || thinking.Type == "" || thinking.Type == "disabled":
		return 0
	case thinking.Budget == nil:
		return output / 2
	}
	return min(countIn(thinking.Budget), output)
}

var prefixSeed = maphash.MakeSeed()

// markedPrefix returns a hash of the fields up to their last mark, and the tokens in
// that part. They are given in the cache's order, which the body need not have.
func markedPrefix(fields ...field) (hash uint64, tokens int) {
	for len(fields) > 0 && fields[len(fields)-1].marked == nil {
		fields = fields[:len(fields)-1]
	}
	if len(fields) == 0 {
		return 0, 0
	}
	last := &fields[len(fields)-1]
	last.json, last.text = last.marked, last.markedText

	var h maphash.Hash
	h.SetSeed(prefixSeed)
	text := 0
	for _, f := range fields {
		_, _ = h.Write(f.json) // it cannot fail
		text += f.text
	}
	return h.Sum64(), tokensIn(text)
}
