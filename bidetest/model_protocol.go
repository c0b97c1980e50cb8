package bidetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// A protocol is one provider's way to count prompts and to word replies.
type protocol interface {
	charge(prompt) charge
	// describe states the quotas and, if it is not 0, a refusal's wait.
	describe(h http.Header, q modelQuotas, wait time.Duration)

	whole(prompt, Answer) (body string)
	opening(prompt) []event
	word(p prompt, text string) event
	closing(prompt, Answer) []event
	// failure words a problem. The event's data also serves as a reply's body.
	failure(problem) (status int, e event)
}

// An event is one server-sent event. Its name may be empty.
type event struct{ name, data string }

// A problem is an error in no provider's words.
type problem struct {
	status  int
	message string
	wait    time.Duration
}

func protocolOf(r *http.Request) protocol {
	switch p := r.URL.Path; {
	case r.Method != http.MethodPost:
	case strings.HasSuffix(p, "/chat/completions"):
		return openAI{}
	case strings.HasSuffix(p, "/messages"):
		return anthropic{}
	case strings.HasSuffix(p, ":generateContent"), strings.HasSuffix(p, ":streamGenerateContent"):
		return gemini{}
	}
	return nil
}

func fail(w http.ResponseWriter, api protocol, p problem) {
	status, e := api.failure(p)
	writeJSON(w, status, e.data)
}

func writeJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintln(w, body)
}

func writeEvents(w http.ResponseWriter, events []event) {
	for _, e := range events {
		if e.name != "" {
			fmt.Fprintf(w, "event: %s\n", e.name)
		}
		fmt.Fprintf(w, "data: %s\n\n", e.data)
	}
	_ = http.NewResponseController(w).Flush() // the client may have left
}

// quote returns s as a JSON string.
func quote(s string) []byte {
	text, _ := json.Marshal(s) // a string cannot fail
	return text
}
