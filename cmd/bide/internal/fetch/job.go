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
	target
	index  int
	place  place
	stdout *turn // nil if the job has nothing to write there

	began   time.Time
	task    *progress.Task
	out     destination
	written int64 // bytes in out
	result
}

// do runs the job and reports on it. An error ends the whole run.
func (j *job) do(ctx context.Context) (exit.Code, error) {
	j.began = time.Now()
	ctx, j.task = j.Display.Begin(ctx)
	if len(j.template) > 0 {
		ctx = j.timing.trace(ctx)
	}
	j.failure = asFailure(j.fetch(ctx))
	j.attempts, j.waited = j.task.End()
	j.took = time.Since(j.began)
	if ctx.Err() != nil {
		return exit.Failure, ctx.Err()
	}

	if j.stdout != nil {
		err := j.writeOut()
		if j.JSON {
			err = j.writeReport(j.stdout)
		}
		if err = cmp.Or(j.stdout.Close(), err); err != nil {
			return exit.Failure, err
		}
	}
	if j.failure != nil {
		j.Display.Failure(redact.URL(j.url.String()), j.failure.Error())
	}
	return j.code(), nil
}

// fetch delivers the body, or with --paginate those of all pages.
func (j *job) fetch(ctx context.Context) (err error) {
	if j.out, err = j.openDestination(); j.out != nil {
		defer j.out.close()
	}
	if err != nil {
		return err
	}

	seen := pageSet{}
	for req, more := j.firstRequest(), true; more; {
		if err := j.transfer(ctx, req); err != nil {
			return err
		}
		if req, more, err = j.nextPage(seen); err != nil {
			return err
		}
	}
	if file, ok := j.out.(*download); ok && j.response.StatusCode == http.StatusNotModified {
		return file.verifyOld()
	}
	if err = j.out.finish(); err == nil && j.place.kind == toDevice {
		j.file = j.place.path
	}
	return err
}

func (j *job) firstRequest() request {
	if !j.PathAsIs && strings.Contains(j.url.Path, "/.") {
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

// Write adds p to the destination.
func (j *job) Write(p []byte) (int, error) {
	n, err := j.out.Write(p)
	j.written += int64(n)
	return n, err
}

func (j *job) namedByServer() bool { return j.HeaderName && j.place.fromURL }

// serverName is the name that -J gives the file, or empty if there is none.
func (j *job) serverName() string {
	if !j.namedByServer() {
		return ""
	}
	return dispositionName(j.response.Header)
}
