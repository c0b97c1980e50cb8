package fetch

import (
	"encoding/json"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/internal/redact"
)

// longestExcerpt is how much of a body a report holds.
const longestExcerpt = 1 << 20

// A report is one line of --json. Its fields are documented in docs/command.md.
type report struct {
	URL      string    `json:"url"`
	FinalURL string    `json:"final_url,omitzero"`
	OK       bool      `json:"ok"`
	ExitCode exit.Code `json:"exit_code"`
	Status   int       `json:"status,omitzero"`

	Attempts  int   `json:"attempts"`
	Redirects int   `json:"redirects,omitzero"`
	Pages     int   `json:"pages,omitzero"`
	WaitedMS  int64 `json:"waited_ms"`
	QueuedMS  int64 `json:"queued_ms"`
	ElapsedMS int64 `json:"elapsed_ms"`

	Error   string      `json:"error,omitzero"`
	Reason  bide.Reason `json:"reason,omitzero"`
	RetryAt time.Time   `json:"retry_at,omitzero"`

	Headers       http.Header `json:"headers,omitzero"`
	Bytes         int64       `json:"bytes"`
	File          string      `json:"file,omitzero"`
	Body          string      `json:"body,omitzero"`
	BodyBase64    []byte      `json:"body_base64,omitzero"`
	BodyTruncated bool        `json:"body_truncated,omitzero"`
}

func (j *job) writeReport() error {
	if !j.flags.json {
		return nil
	}
	line := report{
		URL: redact.URL(j.url.String()), OK: j.failure == nil, ExitCode: j.code(),
		Attempts: j.attempts, Redirects: j.redirects, Pages: j.pages,
		WaitedMS: j.waited.Milliseconds(), QueuedMS: j.queued.Milliseconds(), ElapsedMS: j.took.Milliseconds(),
		Bytes: j.bytes, File: j.file, BodyTruncated: j.body.truncated,
	}
	if j.response != nil {
		line.Status = j.response.StatusCode
		if j.flags.include || j.flags.head {
			line.Headers = j.response.Header
		}
	}
	if j.redirects > 0 || j.pages > 1 {
		line.FinalURL = redact.Clip(redact.URL(j.answered.url.String()))
	}
	if f := j.failure; f != nil {
		line.Error, line.Reason = f.Error(), f.reason
		if !f.retryAt.IsZero() {
			line.RetryAt = f.retryAt.Add(time.Second - 1).Truncate(time.Second).UTC() // never early
		}
	}
	line.Body, line.BodyBase64 = j.body.textOrBinary()
	encoder := json.NewEncoder(j.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(line)
}

// An excerpt keeps the start of what is written to it.
type excerpt struct {
	data      []byte
	truncated bool
}

func (e *excerpt) Write(p []byte) (int, error) {
	n := min(len(p), longestExcerpt-len(e.data))
	e.data = append(e.data, p[:n]...)
	e.truncated = e.truncated || n < len(p)
	return len(p), nil
}

// textOrBinary gives text if the excerpt is UTF-8, less a character that the cut has split.
func (e *excerpt) textOrBinary() (string, []byte) {
	data := e.data
	for i := 1; e.truncated && i < utf8.UTFMax && !utf8.Valid(data); i++ {
		data = e.data[:len(e.data)-i]
	}
	if utf8.Valid(data) {
		return string(data), nil
	}
	return "", e.data
}
