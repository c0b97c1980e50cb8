package pipeline_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/pipeline"
)

func TestTheRetryStepHasTheTransportsSettings(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		var events []bide.EventKind
		settings := &bidehttp.Transport{
			Policy:        policy(bide.Jitter(0), bide.OnEvent(func(_ context.Context, e bide.Event) { events = append(events, e.Kind) })),
			Hint:          func(*http.Response, time.Time) (time.Duration, bool) { return 7 * time.Second, true },
			Retry:         bidehttp.OnStatus(418),
			AttemptHeader: "Attempt",
		}
		step := pipeline.Retry(settings)
		settings.AttemptHeader = "Too-Late"
		server, base := script(t, reply(418), reply(200))

		resp := must(build(base, step, pipeline.CheckStatus(), bearerStep()).RoundTrip(request(t.Context(), http.MethodGet, nil)))
		resp.Body.Close()
		report, _ := bidehttp.ReportOf(resp)
		equal(t, "attempts", sent(server, "Attempt"), "[1 2]")
		equal(t, "waited", report.Waited, "7s")
		equal(t, "events", events, "[attempt wait attempt end]")
	})
}

func TestACallCanOverrideThePolicy(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		_, base := script(t, reply(503), reply(200))
		get(bidehttp.WithPolicy(t.Context(), policy(bide.MaxAttempts(1))), build(base, pipeline.Retry(nil), bearerStep())).want(t, 503)
	})
}

func TestTotalTimeoutCountsFromTheStartOfTheCall(t *testing.T) {
	for name, slow := range map[string]pipeline.Step{
		"recovering": pipeline.OnRequest("slow", func(req *http.Request) (*http.Request, error) {
			time.Sleep(9 * time.Second)
			return req, nil
		}),
		"staged": pipeline.Wrap(pipeline.PerCall, "slow", func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			time.Sleep(9 * time.Second)
			return next.RoundTrip(req)
		}),
	} {
		bubble(t, name, func(t *testing.T) {
			_, base := script(t, bidetest.Reply{Delay: time.Hour})
			p := styles[name](base, slow, pipeline.Retry(&bidehttp.Transport{Policy: policy(bide.TotalTimeout(10 * time.Second))}))
			start := time.Now()
			get(t.Context(), p).wantErr(t, context.DeadlineExceeded)
			equal(t, "time", time.Since(start), "10s")
		})
	}
}

func TestAnErrorStatusBecomesAStatusErrorWithABoundedBody(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		_, base := script(t, reply(304), bidetest.Reply{Status: 503, Body: strings.Repeat("x", 100<<10)})
		p := build(base, pipeline.CheckStatus(), pipeline.Retry(nil))
		get(t.Context(), p).want(t, 304)

		err := get(t.Context(), p).err
		status, _ := errors.AsType[*bidehttp.StatusError](err)
		if status == nil || status.StatusCode != http.StatusServiceUnavailable || len(status.Body) != 64<<10 || !status.Truncated {
			t.Errorf("got %v, want a 503 with 64 KiB of its body", err)
		}
		if end, ok := errors.AsType[*bide.Error](err); !ok || end.Attempts != 3 || end.Reason != bide.AttemptsSpent {
			t.Errorf("got %v, want the ending of 3 attempts", err)
		}
	})
}

func TestALoopAroundAPipelineAddsNoSends(t *testing.T) {
	for status, sends := range map[int]string{404: "1", 503: "3"} {
		inBothStyles(t, func(t *testing.T, build style) {
			server, base := script(t, reply(status))
			p := build(base, pipeline.CheckStatus(), pipeline.Retry(nil))
			if bide.Do(t.Context(), nil, func(ctx context.Context) error { return get(ctx, p).err }) == nil {
				t.Error("the loop succeeded")
			}
			equal(t, "sends", len(server.Requests()), sends)
		})
	}
}

// cutDownload is "0123456789", cut after 4 bytes and then resumed.
var cutDownload = []bidetest.Reply{
	{Header: http.Header{"Etag": {`"v1"`}}, Body: "0123456789", CutAt: 4},
	{Status: 206, Header: http.Header{"Etag": {`"v1"`}, "Content-Range": {"bytes 4-9/10"}}, Body: "456789"},
}

func TestAResumeGoesThroughTheStepsAndMayRefreshTheToken(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		server, base := script(t, reply(401), cutDownload[0], reply(401), cutDownload[1])
		p := build(base, bearerStep(), pipeline.CheckStatus(), pipeline.Retry(nil))
		equal(t, "result", get(t.Context(), p), "{200 0123456789 <nil>}")
		equal(t, "tokens", sent(server, "Authorization"), "[Bearer t1 Bearer t2 Bearer t2 Bearer t3]")
	})
}

func TestABodyThatAStepReplacedIsNeverSpliced(t *testing.T) {
	// Without its first two bytes, the body's offsets are no longer the server's.
	behead := func(resp *http.Response) (*http.Response, error) {
		_, err := io.CopyN(io.Discard, resp.Body, 2)
		resp.Body = io.NopCloser(resp.Body)
		return resp, err
	}
	for place, want := range map[string]string{
		"per call": "23456789", "outer recovery": "23456789", // outside the retry step, which resumes for them
		"per attempt": "23", "response": "23", "inner recovery": "23",
	} {
		bubble(t, place, func(t *testing.T) {
			server, base := script(t, cutDownload...)
			got := get(t.Context(), treating(base, behead)[place])
			equal(t, "body", got.body, want)
			if want == "23" {
				got.wantErr(t, io.ErrUnexpectedEOF)
				equal(t, "sends", len(server.Requests()), "1")
			}
		})
	}
}
