package recipes_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"github.com/google/go-github/v93/github"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

func TestALoopAroundAnSDKAsksAgainForABadAnswer(t *testing.T) {
	t.Parallel()
	script := bidetest.NewScript(reply(http.StatusOK, openAI.answer), reply(http.StatusOK, `{"choices": [{"message": {"content": "42"}}]}`))
	ctx, client, params := t.Context(), newOpenAI(nil, "another key", serve(t, script)), chat("large")
	var answer int

	err := bide.Do(ctx, nil, func(ctx context.Context) error {
		completion, err := client.Chat.Completions.New(ctx, params)
		if err != nil {
			return bidehttp.CheckError(err)
		}
		return json.Unmarshal([]byte(completion.Choices[0].Message.Content), &answer)
	})

	if answer != 42 || err != nil {
		t.Errorf("got %d, %v", answer, err)
	}
	wantRequests(t, script, 2)
}

func TestALoopAroundAnSDKAddsNoSends(t *testing.T) {
	cases := map[string]struct {
		reply bidetest.Reply
		want  int
	}{
		"400":                       {failure(400), 1},
		"401":                       {failure(401), 1},
		"a gateway's page":          {reply(400, "<html>bad request</html>", "Content-Type", "text/html"), 1},
		"500, which may have run":   {failure(500), 1},
		"500 that asks for a retry": {failure(500, "X-Should-Retry", "true"), 3},
		"a long wait":               {failure(429, "Retry-After", "3600"), 1},
	}
	forEachSDK(t, func(t *testing.T, sdk modelSDK) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				script := bidetest.NewScript(c.reply)
				ask := sdk.connect(serve(t, script))
				err := bide.Do(t.Context(), nil, func(ctx context.Context) error {
					_, err := ask(ctx, "large", plainly)
					return bidehttp.CheckError(err)
				})
				if sdk.status(err) != c.reply.Status {
					t.Errorf("got %v, want the SDK's error for %d", err, c.reply.Status)
				}
				wantRequests(t, script, c.want)
			})
		}
	})
}

func TestALoopAroundGitHubsSDKAddsNoSends(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]int{401: 1, 404: 1, 502: 3} {
		script := bidetest.NewScript(reply(status, `{"message": "no"}`))
		client := must(newGitHub(serve(t, script)))
		err := bide.Do(t.Context(), nil, func(context.Context) error { return bidehttp.CheckError(getRepository(t, client)) })
		if e, ok := errors.AsType[*github.ErrorResponse](err); !ok || e.Response.StatusCode != status {
			t.Errorf("got %v, want the SDK's error for %d", err, status)
		}
		wantRequests(t, script, want)
	}
}
