package bideredis

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func TestAnErrorIsCutWhereItMayRepeatThePassword(t *testing.T) {
	const cut = " [the rest may hold a password]"
	for text, want := range map[string]string{
		"ERR unknown command 'auth', with args beginning with: 'it's SECRET' ": "ERR unknown command 'auth'" + cut,
		"ERR unknown command `HELLO`, with args beginning with: `3`, `SECRET`": "ERR unknown command `HELLO`" + cut,
		"ERR unknown command 'auth', with args beginning with: SECRET":         "ERR unknown command 'auth'" + cut,
		"ERR unsupported: AUTH me SECRET":                                      "ERR unsupported: AUTH" + cut,
		"ERR Syntax error in option 'SECRET'":                                  "ERR Syntax error in option" + cut,
		`redis: can't parse reply "SECRET"`:                                    "redis: can't parse reply" + cut,

		"NOPERM this user has no permissions to run the 'cluster|slots' command": "",
		"WRONGPASS invalid username-password pair or user is disabled.":          "",
		"NOAUTH Authentication required.":                                        "",
		"READONLY You can't write against a read only replica.":                  "",
		"dial tcp: lookup auth.example.com: no such host":                        "",
	} {
		err := errors.New(text)
		if got := withoutEcho(err); want == "" && !errors.Is(got, err) || want != "" && (got.Error() != want || errors.Is(got, err)) {
			t.Errorf("%s\nbecame %s", text, got)
		}
	}
}

func TestAServerWithoutAuthDoesNotShowThePassword(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t, testserver.RedisConfig{Args: []string{"--rename-command", "AUTH", "", "--rename-command", "HELLO", ""}})
	for _, user := range []string{"", "me"} {
		client := redis.NewClient(&redis.Options{Addr: server.Addr(), Username: user, Password: "' SECRET"})
		defer client.Close()
		var lost string
		policy, err1 := bide.NewPolicy(bide.OnEvent(func(_ context.Context, e bide.Event) {
			if e.Kind == bide.EventStoreLost {
				lost = e.Err.Error()
			}
		}))
		g, err2 := gate.New(Share(client, Timeout(DefaultTimeout*20)))
		r := bide.Retrier[int]{Policy: policy, Gate: g, Key: "k"}
		_, err3 := r.Do(t.Context(), func(context.Context) (int, error) { return 0, nil })
		if err := errors.Join(err1, err2, err3); err != nil || !strings.Contains(lost, "unknown command 'auth'") || strings.Contains(lost, "SECRET") {
			t.Errorf("user %q: the store was lost with %q; error %v", user, lost, err)
		}
	}
}
