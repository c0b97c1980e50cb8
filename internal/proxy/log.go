package proxy

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/internal/redact"
	"github.com/bide-go/bide/internal/termtext"
)

func newLog(w io.Writer) *log.Logger {
	return log.New(cleanLines{w}, "bide proxy: ", log.LstdFlags|log.Lmsgprefix)
}

// cleanLines keeps secrets and control characters out of the log, net/http's
// lines included.
type cleanLines struct{ w io.Writer }

func (c cleanLines) Write(line []byte) (int, error) {
	_, err := io.WriteString(c.w, termtext.Line(strings.TrimSuffix(string(line), "\n"))+"\n")
	return len(line), err
}

// Logf writes a line to the proxy's log.
func (p *Proxy) Logf(format string, args ...any) { p.log.Printf(format, args...) }

// observe counts each event, and logs those that explain a client which looks hung.
func (p *Proxy) observe(ctx context.Context, e bide.Event) {
	p.tally.observe(e)
	var what string
	switch {
	case e.Kind == bide.EventWait:
		what = describeWait(e)
	case e.Kind == bide.EventEnd && failed(e):
		what = describeEnd(e)
	default:
		return
	}
	r := inbound(ctx)
	p.Logf("%s %s: %s", r.Method, redact.URL(r.URL.RequestURI()), what)
}

// failed leaves out a client that left, and a final answer such as 404.
func failed(e bide.Event) bool {
	return e.Reason != "" && e.Reason != bide.Cancelled && (e.Reason != bide.NotRetryable || e.Err != nil)
}

func describeWait(e bide.Event) string {
	wait := round(e.Wait)
	switch e.Cause {
	case bide.CauseGate:
		return fmt.Sprintf("held for the rate limit, at least %v, behind %d", wait, e.Ahead)
	case bide.CauseBudget:
		return "held while the upstream is failing"
	case bide.CauseHint:
		return fmt.Sprintf("held %v, as the upstream asked with %s", wait, outcome(e))
	}
	return fmt.Sprintf("held %v to back off after %s", wait, outcome(e))
}

func describeEnd(e bide.Event) string {
	text := fmt.Sprintf("gave up (%s)", e.Reason)
	if e.Attempt > 0 {
		text += fmt.Sprintf(": attempt %d met %s", e.Attempt, outcome(e))
	}
	if wait := time.Until(e.RetryAt); wait > 0 {
		text += fmt.Sprintf("; retry in %v", round(wait))
	}
	return text
}

func outcome(e bide.Event) string {
	if e.Err != nil {
		return e.Err.Error()
	}
	return strings.TrimSpace(fmt.Sprint(e.Status, " ", http.StatusText(e.Status)))
}

func round(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(100 * time.Millisecond)
}
