package callflags_test

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

// throttle makes a call through the store that is refused for an hour, and returns
// what the command would have printed of the store. It tries again if a busy
// machine made the store too slow.
func throttle(t *testing.T, store string) (notices string) {
	for range 10 {
		if notices = throttleOnce(t, store); !tooSlow.MatchString(notices) {
			break
		}
	}
	return notices
}

var tooSlow = regexp.MustCompile(`in time|timeout|deadline`)

func throttleOnce(t *testing.T, store string) string {
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags := callflags.Add(set, callflags.Defaults{})
	if err := set.Parse([]string{"--store", store}); err != nil {
		t.Fatal(err)
	}
	var notices strings.Builder
	transport, release, err := flags.Transport(&notices)
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	r := bide.Retrier[int]{Policy: transport.Policy, Gate: transport.Gate, Key: "k"}
	if _, err := r.Do(t.Context(), func(context.Context) (int, error) { return 0, bide.RetryAfter(context.Canceled, time.Hour) }); err == nil {
		t.Error("the call succeeded")
	}
	return notices.String()
}

func TestASentinelLeadsToTheMaster(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t, testserver.RedisConfig{Password: "for/data"})
	open, locked := server.StartSentinel("main", ""), server.StartSentinel("main", "for&sentinel")
	for database, store := range map[string]string{
		"db0": "redis+sentinel://:for%2Fdata@" + open + "/main",
		"db2": "REDIS+Sentinel://default:for%2Fdata@" + locked + "/main/2?sentinel_password=for%26sentinel",
		"db3": "redis+sentinel://:for%2Fdata@" + open + "/main/3?addr=" + locked, // it will not answer
	} {
		notices := throttle(t, store)
		if keys := server.Do("INFO", "keyspace")[0]; !strings.Contains(keys, database+":keys=1") {
			t.Errorf("%s: %s\n%s", store, notices, keys)
		}
	}
	if notices := throttle(t, "redis+sentinel://"+open+"/other"); !strings.Contains(notices, "no sentinel knows") {
		t.Errorf("an unknown master: %q", notices)
	}
}

func TestNoFormOfStoreShowsAPasswordThatTheServerRepeats(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t, testserver.RedisConfig{Args: []string{"--rename-command", "AUTH", "", "--rename-command", "HELLO", ""}})
	for _, store := range []string{
		"redis://:SECRET@" + server.Addr(),
		"redis+cluster://me:SECRET@" + server.Addr(),
		"redis+sentinel://:SECRET@" + server.StartSentinel("main", "") + "/main",
		"redis+sentinel://" + server.Addr() + "/main?sentinel_password=SECRET",
	} {
		if notices := throttle(t, store); !strings.Contains(notices, "unknown command 'auth'") || strings.Contains(notices, "SECRET") {
			t.Errorf("%s: %q", store, notices)
		}
	}
}
