package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

const token = "token"

func newGitHub(baseURL string) (*github.Client, error) {
	client, err := github.NewClient(
		github.WithTransport(&bidehttp.Transport{}),
		github.WithDisableRateLimitCheck(),
		github.WithAuthToken(token),
		github.WithURLs(&baseURL, nil),
	)
	return client, err
}

func getRepository(t *testing.T, client *github.Client) error {
	repo, _, err := client.Repositories.Get(t.Context(), "octo", "demo")
	if err == nil && repo.GetName() != "demo" {
		t.Errorf("got the repository %v", repo)
	}
	return err
}

var repository = reply(http.StatusOK, `{"name": "demo"}`)

// spent adds the headers of a quota that has nothing left until reset.
func spent(r bidetest.Reply, reset time.Time) bidetest.Reply {
	return reply(r.Status, r.Body, "X-RateLimit-Resource", "core", "X-RateLimit-Limit", "5000",
		"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", fmt.Sprint(reset.Unix()))
}

func TestGitHubWaitsOutASpentQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(repository)
		limiter := bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: time.Minute, Style: bidetest.GitHub, Handler: script})
		server := bidetest.NewMemoryServer(limiter)
		defer server.Close()
		client := must(newGitHub(server.URL + "/"))
		for range 30 {
			if _, _, err := client.Repositories.Get(context.WithValue(t.Context(), inMemory{}, server), "octo", "demo"); err != nil {
				t.Fatal(err)
			}
		}
		if _, refused := limiter.Totals(); refused > 2 || script.Requests()[0].Header.Get("Authorization") != "Bearer "+token {
			t.Errorf("%d were refused, and the first was %+v", refused, script.Requests()[0])
		}
	})
}

func TestGitHubWaitsOutASecondaryLimit(t *testing.T) {
	t.Parallel()
	refusal := reply(http.StatusForbidden, `{"message": "You have exceeded a secondary rate limit."}`, "Retry-After", "1")
	script := bidetest.NewScript(refusal, repository)
	if err := getRepository(t, must(newGitHub(serve(t, script)))); err != nil {
		t.Fatal(err)
	}
	wantRequests(t, script, 2)
	if seen := script.Requests(); seen[1].Time.Sub(seen[0].Time) < time.Second {
		t.Errorf("the retry came after %v", seen[1].Time.Sub(seen[0].Time))
	}
}

func TestGitHubsOwnCheckFailsACallThatBideWouldHold(t *testing.T) {
	t.Parallel()
	script := bidetest.NewScript(spent(repository, time.Now().Add(time.Minute)))
	baseURL := serve(t, script)
	client := must(github.NewClient(github.WithTransport(&bidehttp.Transport{}), github.WithURLs(&baseURL, nil)))
	if err := getRepository(t, client); err != nil {
		t.Fatal(err)
	}
	err := getRepository(t, client)
	if _, ok := errors.AsType[*github.RateLimitError](err); !ok {
		t.Errorf("got %v, want a RateLimitError", err)
	}
	wantRequests(t, script, 1)
}

func TestGitHubResetPastMaxWaitEndsACallAtOnce(t *testing.T) {
	t.Parallel()
	reset := time.Now().Add(time.Hour)
	script := bidetest.NewScript(spent(reply(http.StatusForbidden, `{"message": "API rate limit exceeded"}`), reset))
	client := must(newGitHub(serve(t, script)))

	err := getRepository(t, client)
	if _, ok := errors.AsType[*github.RateLimitError](err); !ok {
		t.Errorf("the refused call got %v, want a RateLimitError", err)
	}
	wantRequests(t, script, 1)
}

func TestGitHubAddsNoAttempts(t *testing.T) {
	t.Parallel()
	script := bidetest.NewScript(reply(http.StatusBadGateway, `{"message": "Server Error"}`))
	err := getRepository(t, must(newGitHub(serve(t, script))))
	if e, ok := errors.AsType[*github.ErrorResponse](err); !ok || e.Response.StatusCode != http.StatusBadGateway {
		t.Errorf("got %v, want an ErrorResponse with the 502", err)
	}
	wantRequests(t, script, 3)
}

func gitHubOperations() []operation {
	e := func(message string, c class, status int, header ...string) apiError {
		return apiError{message, c, reply(status, `{"message":"`+message+`"}`, header...)}
	}
	errors := []apiError{
		e("Bad credentials", final, 401),
		e("Resource not accessible by integration", final, 403),
		e("API rate limit exceeded", refused, 403, "X-RateLimit-Limit", "5000", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", fmt.Sprint(time.Now().Unix()+1)),
		e("You have exceeded a secondary rate limit.", refused, 429, "Retry-After", "1"),
		e("Not Found", final, 404),
		e("Conflict", final, 409),
		e("Validation Failed", final, 422),
		e("Server Error", failed, 500),
		e("Service Unavailable", failed, 503),
	}
	s := sdk[*github.Client]{
		own: func(url string) *github.Client {
			return must(github.NewClient(github.WithAuthToken(token), github.WithURLs(&url, nil)))
		},
		ours: func(url string) *github.Client { return must(newGitHub(url)) },
	}
	return []operation{
		s.operation("go-github: Repositories.Get", reads, repository, errors, func(ctx context.Context, c *github.Client) error {
			_, _, err := c.Repositories.Get(ctx, "octo", "demo")
			return err
		}),
		s.operation("go-github: Repositories.Create", writes, repository, errors, func(ctx context.Context, c *github.Client) error {
			_, _, err := c.Repositories.Create(ctx, "octo", github.CreateRepositoryRequest{Name: "demo"})
			return err
		}),
	}
}
