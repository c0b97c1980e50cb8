package bidellm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

// An event is the data of one server-sent event, in any provider's protocol.
type event struct {
	data      []byte
	misshapen bool // it is no JSON, or a field has another type than expected

	Type     string
	Event    string `json:"event_type"` // Gemini's Interactions
	Error    value
	Response struct{ Error value } // OpenAI's Responses
	Groq     struct{ Error value } `json:"x_groq"`

	Choices    []map[string]value // OpenAI's chat
	Item, Part shell              // OpenAI's Responses
	Message    shell              // Anthropic
	Block      shell              `json:"content_block"`
}

// A shell is what a stream announces first, and fills later.
type shell struct {
	Type                             string
	Text, Thinking, Content, Summary value
}

// A value is JSON of any type.
type value = json.RawMessage

func isEmpty(v value) bool {
	switch string(bytes.TrimSpace(v)) {
	case "", "null", `""`, "[]", "{}":
		return true
	}
	return false
}

func parseEvent(data []byte) event {
	e := event{data: data}
	err := json.Unmarshal(data, &e)
	e.misshapen = err != nil && !isEmpty(data)
	return e
}

func (e event) isContent() bool { return !e.isOpening() && e.reportedError() == nil }

// reportedError returns the error in e, if there is one.
func (e event) reportedError() value {
	for _, v := range []value{e.Error, e.Response.Error, e.Groq.Error} {
		if !isEmpty(v) {
			return v
		}
	}
	if e.Type == "error" {
		return e.data
	}
	return nil
}

// isOpening reports whether e is known to hold nothing of the answer.
func (e event) isOpening() bool {
	if e.misshapen || e.reportedError() != nil {
		return false
	}
	switch cmp.Or(e.Type, e.Event) {
	case "ping", "keepalive", "response.created", "response.queued", "response.in_progress",
		"interaction.created", "interaction.status_update":
		return true
	case "response.failed":
		return true // with no error: Azure gives that in the next event
	case "message_start":
		return e.Message.isEmpty()
	case "content_block_start":
		return e.Block.isEmpty()
	case "response.output_item.added":
		return e.Item.isEmpty()
	case "response.content_part.added", "response.reasoning_summary_part.added":
		return e.Part.isEmpty()
	}
	for _, choice := range e.Choices {
		var delta map[string]value
		if !isEmpty(choice["delta"]) && json.Unmarshal(choice["delta"], &delta) != nil {
			return false
		}
		if !hasOnly(choice, "index", "delta", "content_filter_results") || !hasOnly(delta, "role") {
			return false
		}
	}
	return e.Choices != nil || isEmpty(e.data)
}

// hasOnly reports whether all but the named fields are empty.
func hasOnly(fields map[string]value, names ...string) bool {
	for name, v := range fields {
		if !isEmpty(v) && !slices.Contains(names, name) {
			return false
		}
	}
	return true
}

// isEmpty is false for a tool's call: its name is content, and the tool may run.
func (s shell) isEmpty() bool {
	switch s.Type {
	case "", "message", "text", "output_text", "thinking", "reasoning", "summary_text":
		return isEmpty(s.Text) && isEmpty(s.Thinking) && isEmpty(s.Content) && isEmpty(s.Summary)
	}
	return false
}
