package fetch

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
	"github.com/bide-go/bide/internal/redact"
)

// A job is the work for one URL.
type job struct {
	*batch
	entry
	index  int
	url    *url.URL
	place  place
	stdout *turn // nil if the job has nothing to write there

	began   time.Time
	task    *progress.Task
	out     destination
	written int64 // bytes in out

	// How it went, for -w and --json.
	failure                    *failure       // nil for a success
	response                   *http.Response // the latest; nil if there was none
	answered                   request        // what that answers
	body                       excerpt
	file                       string // where the body is, once it is whole
	bytes                      int64
	attempts, redirects, pages int
	waited, queued, took       time.Duration
	redirectTime               time.Duration // until the last redirect
	traced                     traced
}

// do runs the job and reports on it. An error ends the whole run.
func (j *job) do(ctx context.Context) error {
	j.began, j.url = time.Now(), j.parsedURL()
	ctx, j.task = j.display.Begin(ctx)
	if len(j.template) > 0 {
		ctx = j.trace(ctx)
	}
	j.failure = asFailure(j.fetch(ctx))
	j.attempts, j.waited = j.task.End()
	j.took = time.Since(j.began)
	if ctx.Err() != nil {
		return ctx.Err()
	}

	if j.stdout != nil {
		err := cmp.Or(j.writeOut(), j.writeReport(), j.stdout.Close())
		if err != nil {
			return err
		}
	}
	if j.failure != nil {
		j.display.Failure(redact.URL(j.url.String()), j.failure.Error())
	}
	return nil
}

// fetch delivers the body, or with --paginate those of all pages.
func (j *job) fetch(ctx context.Context) (err error) {
	j.out, err = j.openDestination()
	if j.out != nil {
		defer j.out.close()
	}
	if err != nil {
		return err
	}

	if j.flags.paginate {
		err = j.transferPages(ctx, j.firstRequest())
	} else {
		err = j.transfer(ctx, j.firstRequest())
	}
	switch {
	case err != nil:
		return err
	case j.unchanged():
		return j.sum.verifyFile(j.place.path)
	}
	err = j.out.finish()
	if err == nil && j.place.kind == toDevice {
		j.file = j.place.path
	}
	return err
}

// unchanged reports whether the latest response says to keep the file as it is.
func (j *job) unchanged() bool {
	return j.place.kind == toFile && j.response.StatusCode == http.StatusNotModified
}

func (j *job) firstRequest() request {
	if !j.flags.pathAsIs && strings.Contains(j.url.Path, "/.") {
		clean := j.url.ResolveReference(new(url.URL)) // which removes the segments . and ..
		j.url.Path, j.url.RawPath = clean.Path, clean.RawPath
	}
	j.nameUpload(j.url)
	if j.url.RawQuery != "" && j.query != "" {
		j.url.RawQuery += "&"
	}
	j.url.RawQuery += j.query
	req := j.request
	req.url = j.url
	return j.withNetrc(req.withUserinfo(), false)
}

// Write adds p to the destination. Its error is a [*failure].
func (j *job) Write(p []byte) (int, error) {
	n, err := j.out.Write(p)
	j.written += int64(n)
	if err != nil {
		return n, asFailure(err)
	}
	return n, nil
}

func (j *job) code() exit.Code {
	if j.failure == nil {
		return exit.OK
	}
	return j.failure.code
}
