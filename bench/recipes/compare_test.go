package recipes_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidetest"
)

// An operation is one method of an SDK, and the errors that its service documents.
type operation struct {
	name   string
	effect effect
	// own has the SDK's retries, and ours follows docs/sdks.md.
	own, ours connector
	success   bidetest.Reply
	errors    []apiError
}

// A connector makes a client for a server, and returns one call through it.
type connector func(url string) func(context.Context) error

// An effect is what an operation leaves behind.
type effect int

const (
	reads   effect = iota // or may be repeated for another reason
	answers               // a bill, if a model runs
	writes
)

type apiError struct {
	name  string
	class class
	reply bidetest.Reply
}

// A class is what an error shows of its request.
type class int

const (
	refused    class = iota // it did not run, and may later
	overloaded              // it got no answer, but a write may have been made
	failed                  // it may have run
	final                   // no retry will help
)

// mayRepeat reports whether a resend after c could do the work twice.
func (e effect) mayRepeat(c class) bool {
	return c == failed && e != reads || c == overloaded && e == writes
}

// networkErrors can end any operation.
func networkErrors(success bidetest.Reply) []apiError {
	success.CutAt = len(success.Body) / 2
	errors := []apiError{{"a dropped connection", failed, bidetest.Reply{Drop: true}}}
	if success.CutAt > 0 {
		errors = append(errors, apiError{"a cut reply", failed, success})
	}
	return errors
}

// A result is how a call went at a server that first gives some errors.
type result struct {
	err  error
	sent []bidetest.Request
}

func play(t *testing.T, connect connector, replies ...bidetest.Reply) result {
	script := bidetest.NewScript(replies...)
	err := connect(serve(t, script))(t.Context())
	return result{err, script.Requests()}
}

// compare plays e so many times before a success.
func (op operation) compare(t *testing.T, e apiError, times int) (own, ours result) {
	replies := append(slices.Repeat([]bidetest.Reply{e.reply}, times), op.success)
	var both sync.WaitGroup
	both.Go(func() { own = play(t, op.own, replies...) })
	both.Go(func() { ours = play(t, op.ours, replies...) })
	both.Wait()

	mayRepeat := op.effect.mayRepeat(e.class)
	switch {
	case ours.err != nil && own.err == nil && !mayRepeat && e.class != final:
		t.Errorf("%s, after %s: the SDK succeeds, and we get %v", op.name, e.name, ours.err)
	case ours.err != nil && e.class == refused:
		t.Errorf("%s, after %s: %v", op.name, e.name, ours.err)
	case len(ours.sent) > len(own.sent) && (mayRepeat || e.class == final):
		t.Errorf("%s, after %s: we send it %d times, and the SDK %d", op.name, e.name, len(ours.sent), len(own.sent))
	case slices.ContainsFunc(ours.sent, func(r bidetest.Request) bool { return r.Body != ours.sent[0].Body }):
		t.Errorf("%s, after %s: a resend has another body", op.name, e.name)
	}
	return own, ours
}

func allOperations() []operation {
	return slices.Concat(openAIOperations(), anthropicOperations(), bedrockOperations(), geminiOperations(),
		gitHubOperations(), awsOperations(), oauthOperations(), connectOperations())
}

// TestWeSaveWhatTheSDKDoesAndRepeatNoMore prints its table with -v.
func TestWeSaveWhatTheSDKDoesAndRepeatNoMore(t *testing.T) {
	operations := allOperations()
	rows := make([]string, len(operations))
	// These wait on the clock, so several run at once. All of them, or other tests beside them, would
	// keep the processor so busy that an error's body missed the 500 ms that bide waits for it.
	var all sync.WaitGroup
	running := make(chan struct{}, 4)
	for i, op := range operations {
		running <- struct{}{}
		all.Go(func() {
			rows[i] = op.row(t)
			<-running
		})
	}
	all.Wait()
	table := "\n| Operation | Errors | The SDK saves | We save | The SDK may repeat | We may repeat |\n|---|---:|---:|---:|---:|---:|\n"
	for _, row := range rows {
		table += row
	}
	t.Log(table)
}

// row counts the errors that each way gets past safely, and those after which it resends
// work that may have been done.
func (op operation) row(t *testing.T) string {
	if r := play(t, op.ours, op.success); r.err != nil || len(r.sent) != 1 {
		t.Errorf("%s fails with no error: %v, after %d sends", op.name, r.err, len(r.sent))
	}
	errors := slices.Concat(op.errors, networkErrors(op.success))
	var saves, repeats [2]int
	var mu sync.Mutex
	var all sync.WaitGroup
	for _, e := range errors {
		all.Go(func() { op.compare(t, e, 2) })
		all.Go(func() {
			own, ours := op.compare(t, e, 1)
			mu.Lock()
			defer mu.Unlock()
			for i, r := range []result{own, ours} {
				switch {
				case len(r.sent) > 1 && op.effect.mayRepeat(e.class):
					repeats[i]++
				case len(r.sent) > 1 && r.err == nil && e.class != final:
					saves[i]++
				}
			}
		})
	}
	all.Wait()
	return fmt.Sprintf("| %s | %d | %d | %d | %d | %d |\n", op.name, len(errors), saves[0], saves[1], repeats[0], repeats[1])
}

// persistence returns how long a call goes on, and how often it is sent, at a server
// that always gives one reply. Time is virtual.
func persistence(t *testing.T, connect connector, r bidetest.Reply) (lasted time.Duration, sends int) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(r)
		server := bidetest.NewMemoryServer(script)
		defer server.Close()
		defer http.DefaultClient.CloseIdleConnections()
		_ = connect(server.URL + "/")(context.WithValue(t.Context(), inMemory{}, server)) // it is bound to fail
		sent := script.Requests()
		lasted, sends = sent[len(sent)-1].Time.Sub(sent[0].Time), len(sent)
	})
	return lasted, sends
}

// This is not parallel, since each httptest server closes the default transport's
// connections, and must not touch a bubble's.
func TestWeOutlastEveryOutageThatTheSDKDoes(t *testing.T) {
	for _, op := range allOperations() {
		for _, e := range op.errors {
			if e.class == final || strings.Contains(op.name, "MiB") { // whose small kin say as much
				continue
			}
			own, ownSends := persistence(t, op.own, e.reply)
			ours, ourSends := persistence(t, op.ours, e.reply)
			switch {
			case op.effect.mayRepeat(e.class) && ourSends > ownSends:
				t.Errorf("%s, with %s: we send it %d times, and the SDK %d", op.name, e.name, ourSends, ownSends)
			case !op.effect.mayRepeat(e.class) && ours < own:
				t.Errorf("%s, with %s: the SDK tries for %v, and we for %v", op.name, e.name, own, ours)
			case e.class != refused && ourSends > mostSends:
				t.Errorf("%s, with %s: %d sends, so two loops multiply", op.name, e.name, ourSends)
			}
		}
	}
}

// mostSends is the most failures that any recipe allows.
const mostSends = 7

// gatewayErrors come from what stands in front of any service.
var gatewayErrors = []apiError{
	{"a gateway's 502", failed, reply(http.StatusBadGateway, "<html>Bad Gateway</html>", "Content-Type", "text/html")},
	{"a gateway's 504", failed, reply(http.StatusGatewayTimeout, "<html>Gateway Timeout</html>", "Content-Type", "text/html")},
}

// through returns a connector that makes its client with connect, and calls do with it.
func through[Client any](connect func(url string) Client, do func(context.Context, Client) error) connector {
	return func(url string) func(context.Context) error {
		client := connect(url)
		return func(ctx context.Context) error { return do(ctx, client) }
	}
}

// An sdk makes its client in both ways.
type sdk[Client any] struct{ own, ours func(url string) Client }

func (s sdk[Client]) operation(name string, e effect, success bidetest.Reply, errors []apiError, do func(context.Context, Client) error) operation {
	return operation{name, e, through(s.own, do), through(s.ours, do), success, slices.Concat(errors, gatewayErrors)}
}

func ok(body string) bidetest.Reply { return reply(http.StatusOK, body) }

func errorOf[T any](_ T, err error) error { return err }
