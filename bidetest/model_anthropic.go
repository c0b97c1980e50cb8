package bidetest

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/bide-go/bide/internal/allowance"
)

// anthropic is the Messages protocol.
type anthropic struct{}

const (
	statusOverloaded = 529

	// thinkingBlock omits the thoughts, which count as output all the same.
	thinkingBlock = `{"type":"thinking","thinking":"","signature":""}`
)

func (anthropic) charge(p prompt) charge {
	return charge{algorithm: TokenBucket, tokens: p.Tokens - p.cached, output: true}
}

func (anthropic) describe(h http.Header, q modelQuotas, wait time.Duration) {
	state := func(name string, roundTo int, parts ...allowance.Allowance) {
		var limit, remaining int
		var full time.Time
		for _, a := range parts {
			if a.Limit == 0 {
				return
			}
			limit, remaining = limit+a.Limit, remaining+a.Remaining()
			if at := a.Now.Add(a.UntilFull()); at.After(full) {
				full = at
			}
		}
		name = "Anthropic-Ratelimit-" + name
		h.Set(name+"-Limit", strconv.Itoa(limit))
		h.Set(name+"-Remaining", strconv.Itoa(min((remaining+roundTo/2)/roundTo*roundTo, limit)))
		h.Set(name+"-Reset", full.Add(time.Second-1).UTC().Format(time.RFC3339))
	}
	state("Requests", 1, q.requests)
	state("Input-Tokens", 1000, q.tokens)
	state("Output-Tokens", 1000, q.output)
	state("Tokens", 1000, q.tokens, q.output)
	if wait > 0 {
		h.Set("Retry-After", strconv.FormatInt(seconds(wait), 10))
	}
}

func (anthropic) message(p prompt, content, stopReason string, outputTokens int) string {
	return fmt.Sprintf(`{"id":"msg_test","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,`+
		`"usage":{"input_tokens":%d,"cache_creation_input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d}}`,
		quote(p.Model), content, stopReason, p.Tokens-p.marked, p.marked-p.cached, p.cached, outputTokens)
}

// event repeats the event's name in its data, before the given fields.
func (anthropic) event(name, fields string) event {
	return event{name, fmt.Sprintf(`{"type":%q%s}`, name, fields)}
}

func (c anthropic) whole(p prompt, a Answer) string {
	content := fmt.Sprintf(`{"type":"text","text":%s}`, quote(a.Text))
	if p.ThinkingBudget > 0 {
		content = thinkingBlock + "," + content
	}
	return c.message(p, content, `"end_turn"`, a.Tokens)
}

func (c anthropic) opening(p prompt) []event {
	events := []event{c.event("message_start", `,"message":`+c.message(p, "", "null", 1))}
	if p.ThinkingBudget > 0 {
		events = append(events, c.event("content_block_start", `,"index":0,"content_block":`+thinkingBlock), c.event("content_block_stop", `,"index":0`))
	}
	return append(events, c.textEvent(p, "content_block_start", `,"content_block":{"type":"text","text":""}`), c.event("ping", ""))
}

// textEvent is an event of the text's block, which follows that of any thinking.
func (c anthropic) textEvent(p prompt, name, fields string) event {
	return c.event(name, fmt.Sprintf(`,"index":%d%s`, min(p.ThinkingBudget, 1), fields))
}

func (c anthropic) word(p prompt, text string) event {
	return c.textEvent(p, "content_block_delta", fmt.Sprintf(`,"delta":{"type":"text_delta","text":%s}`, quote(text)))
}

func (c anthropic) closing(p prompt, a Answer) []event {
	return []event{
		c.textEvent(p, "content_block_stop", ""),
		c.event("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":%d}`, a.Tokens)),
		c.event("message_stop", ""),
	}
}

func (c anthropic) failure(p problem) (int, event) {
	if p.status == http.StatusServiceUnavailable {
		p.status = statusOverloaded
	}
	kind := map[int]string{
		http.StatusBadRequest:          "invalid_request_error",
		http.StatusNotFound:            "not_found_error",
		http.StatusTooManyRequests:     "rate_limit_error",
		http.StatusInternalServerError: "api_error",
		statusOverloaded:               "overloaded_error",
	}[p.status]
	return p.status, c.event("error", fmt.Sprintf(`,"error":{"type":%q,"message":%s}`, kind, quote(p.message)))
}
