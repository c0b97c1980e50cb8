package pipeline_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/pipeline"
)

// A trail makes steps that note their runs. The one named by fail returns errStep.
type trail struct {
	runs []string
	fail string
}

func (tr *trail) note(name string) error {
	if tr.runs = append(tr.runs, name); name == tr.fail {
		return errStep
	}
	return nil
}

func (tr *trail) onRequest(name string) pipeline.Step {
	return pipeline.OnRequest(name, func(req *http.Request) (*http.Request, error) { return req, tr.note(name) })
}

func (tr *trail) onResponse(name string) pipeline.Step {
	return pipeline.OnResponse(name, func(resp *http.Response) (*http.Response, error) { return resp, tr.note(name) })
}

func (tr *trail) recovery(name string) pipeline.Step {
	return pipeline.Recover(name, func(o *pipeline.Outcome) (*http.Response, error) {
		if o.Err != nil {
			tr.runs = append(tr.runs, name+":error")
		} else {
			tr.runs = append(tr.runs, fmt.Sprint(name, ":", o.Response.StatusCode))
		}
		if name == tr.fail {
			return nil, errStep
		}
		return o.Response, o.Err
	})
}

func TestRecoveryStepsSeeEveryOutcome(t *testing.T) {
	for fail, want := range map[string]string{
		"":      "[req1 req2 send resp1 resp2 inner:503 send resp1 resp2 inner:200 outer:200]",
		"req1":  "[req1 inner:error outer:error]",
		"req2":  "[req1 req2 inner:error outer:error]",
		"send":  "[req1 req2 send inner:error outer:error]",
		"resp1": "[req1 req2 send resp1 inner:error outer:error]",
		"inner": "[req1 req2 send resp1 resp2 inner:503 outer:error]",
	} {
		bubble(t, "failure in "+fail, func(t *testing.T) {
			tr := &trail{fail: fail}
			_, server := script(t, reply(503), reply(200))
			base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if err := tr.note("send"); err != nil {
					return nil, err
				}
				return server.RoundTrip(req)
			})
			p := recovering(base, tr.recovery("inner"), tr.onResponse("resp1"), pipeline.Retry(nil), tr.onRequest("req1"),
				tr.recovery("outer"), tr.onResponse("resp2"), tr.onRequest("req2"))

			if got := get(t.Context(), p); fail == "" {
				got.want(t, 200)
			} else {
				got.wantErr(t, errStep)
			}
			equal(t, "Steps", p.Steps(), "[req1 req2 resp1 resp2 inner retry outer]")
			equal(t, "runs", tr.runs, want)
		})
	}
}

func TestARescueIsASuccessToTheStepsAfterIt(t *testing.T) {
	rescue := pipeline.Recover("rescue", func(*pipeline.Outcome) (*http.Response, error) { return madeUp(200, "cached"), nil })
	for fail, want := range map[string]string{"": "[req resp after:200]", "req": "[req after:200]"} {
		bubble(t, "failure in "+fail, func(t *testing.T) {
			tr := &trail{fail: fail}
			_, base := script(t, reply(503))
			p := recovering(base, tr.onRequest("req"), tr.onResponse("resp"), pipeline.CheckStatus(), rescue, pipeline.Retry(nil), tr.recovery("after"))
			equal(t, "result", get(t.Context(), p), "{200 cached <nil>}")
			equal(t, "runs", tr.runs, want)
		})
	}
}

var resendOn409 = pipeline.Recover("resend", func(o *pipeline.Outcome) (*http.Response, error) {
	if o.Err != nil || o.Response.StatusCode != http.StatusConflict {
		return o.Response, o.Err
	}
	o.Request.Header.Set("Resent", "yes")
	return o.Resend()
})

// bodies make each kind of request body, holding the text "payload".
var bodies = map[string]func(*testing.T) io.Reader{
	"bytes":  func(*testing.T) io.Reader { return strings.NewReader("payload") },
	"stream": func(*testing.T) io.Reader { return newSpy("payload") },
	"file": func(t *testing.T) io.Reader {
		name := filepath.Join(t.TempDir(), "body")
		if err := os.WriteFile(name, []byte("skip payload"), 0o600); err != nil {
			t.Fatal(err)
		}
		f := must(os.Open(name))
		must(f.Seek(int64(len("skip ")), io.SeekStart))
		return f
	},
}

func payloads(s *bidetest.Script) (all []string) {
	for _, r := range s.Requests() {
		all = append(all, r.Body)
	}
	return all
}

func TestAResendBeforeRetryHasTheWholeBodyAndSpendsNoAttempt(t *testing.T) {
	for kind, body := range bodies {
		bubble(t, kind, func(t *testing.T) {
			server, base := script(t, reply(409), reply(503), reply(200))
			p := recovering(base, resendOn409, pipeline.Retry(&bidehttp.Transport{AttemptHeader: "Attempt"}))
			do(p, request(t.Context(), http.MethodPut, body(t))).want(t, 200)
			equal(t, "bodies", payloads(server), "[payload payload payload]")
			equal(t, "attempts", sent(server, "Attempt"), "[1 1 2]")
			equal(t, "marks", sent(server, "Resent"), "[ yes ]")
		})
	}
}

func TestAResendAfterRetryStartsAgainIfItHasGetBody(t *testing.T) {
	for kind, body := range bodies {
		bubble(t, kind, func(t *testing.T) {
			server, base := script(t, reply(409), reply(503), reply(200))
			p := recovering(base, pipeline.Retry(&bidehttp.Transport{AttemptHeader: "Attempt"}), resendOn409)
			got := do(p, request(t.Context(), http.MethodPut, body(t)))
			if kind != "bytes" {
				got.wantErr(t, pipeline.ErrNotReplayable)
				equal(t, "bodies", payloads(server), "[payload]")
				return
			}
			got.want(t, 200)
			equal(t, "bodies", payloads(server), "[payload payload payload]")
			equal(t, "attempts", sent(server, "Attempt"), "[1 1 2]")
		})
	}
}

func TestARefusedResendLeavesTheResponseReadable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, base := script(t, reply(409), reply(200))
		p := recovering(base, pipeline.Recover("resend", func(o *pipeline.Outcome) (*http.Response, error) {
			if _, err := o.Resend(); !errors.Is(err, pipeline.ErrNotReplayable) {
				t.Errorf("Resend: %v", err)
			}
			return o.Response, o.Err
		}), pipeline.Retry(&bidehttp.Transport{ReplayBuffer: 3}))
		equal(t, "result", do(p, request(t.Context(), http.MethodPut, newSpy("payload"))), "{409 body of 409 <nil>}")
	})
}

func TestARequestThatWasNotBuiltIsNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, base := script(t)
		resend := pipeline.Recover("resend", (*pipeline.Outcome).Resend)
		p := recovering(base, (&trail{fail: "sign"}).onRequest("sign"), pipeline.Retry(nil), resend)
		do(p, request(t.Context(), http.MethodPut, strings.NewReader("payload"))).wantErr(t, errStep)
		equal(t, "sends", len(server.Requests()), "0")
	})
}

func TestACutThatAResponseStepMeetsIsRetriedIfThatIsSafe(t *testing.T) {
	buffer := pipeline.OnResponse("buffer", func(resp *http.Response) (*http.Response, error) {
		body, err := io.ReadAll(resp.Body)
		return madeUp(resp.StatusCode, string(body)), err
	})
	synctest.Test(t, func(t *testing.T) {
		cut := bidetest.Reply{Body: "whole", CutAt: 2}
		_, base := script(t, cut, bidetest.Reply{Body: "whole"}, cut, reply(200))
		p := recovering(base, buffer, pipeline.Retry(nil))
		equal(t, "GET", get(t.Context(), p), "{200 whole <nil>}")
		do(p, request(t.Context(), http.MethodPost, nil)).wantErr(t, io.ErrUnexpectedEOF)
	})
}
