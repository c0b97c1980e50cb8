package bide_test

import (
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
)

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	if a.Value.Kind() == slog.KindTime {
		return slog.Time(a.Key, a.Value.Time().UTC())
	}
	return a
}

func TestTheLoggerGivesEachEventItsLevel(t *testing.T) {
	for name, tt := range map[string]struct {
		level slog.Level
		errs  []error
		want  string
	}{
		"a success at once is quiet": {slog.LevelInfo, []error{nil}, ""},
		"so is a final error":        {slog.LevelInfo, []error{bide.Permanent(errDown)}, ""},
		"but not at Debug": {slog.LevelDebug, []error{nil}, `level=DEBUG msg="bide: attempt" target=db attempt=1
level=DEBUG msg="bide: end" target=db attempt=1 waited=0s
`},
		"waiting and giving up": {slog.LevelInfo, []error{errDown, asksFor(time.Hour)}, `level=INFO msg="bide: wait" target=db attempt=1 error=down wait=200ms cause=backoff
level=WARN msg="bide: end" target=db attempt=2 error=down limit=hint proven=false reason="wait too long" waited=200ms retry_at=2000-01-01T01:00:00.200Z
`},
		"a panicking hint": {slog.LevelWarn, []error{hinter(func() (time.Duration, bool) { panic("boom") }), nil},
			`level=WARN msg="bide: hint panic" target=db attempt=1 error="hint function panicked: boom"` + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log strings.Builder
				logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: tt.level, ReplaceAttr: withoutTime}))
				r := bide.Retrier[int]{Policy: exactPolicy(t, bide.Logger(logger)), Key: "db"}
				_, _ = r.Do(t.Context(), newScript(tt.errs...).op)
				expect(t, "log", log.String(), tt.want)
			})
		})
	}
}

// A talkative error has a clean message, and shows more to an encoder.
type talkative struct{ error }

func (talkative) MarshalText() ([]byte, error) { return []byte("hunter2"), nil }
func (talkative) MarshalJSON() ([]byte, error) { return []byte(`"hunter2"`), nil }

func TestLogsHoldNoSecret(t *testing.T) {
	const secretURL = "https://me:hunter2@example.com/a?key=hunter2"
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		all := &slog.HandlerOptions{Level: slog.LevelDebug}
		logger := slog.New(slog.NewMultiHandler(slog.NewTextHandler(&log, all), slog.NewJSONHandler(&log, all)))
		r := bide.Retrier[int]{
			Policy: exactPolicy(t, bide.Logger(logger)),
			Hint:   func(int, error) (time.Duration, bool) { panic("no hint from " + secretURL) },
		}
		_, _ = r.Do(t.Context(), newScript(
			&url.Error{Op: "Get", URL: secretURL, Err: errDown}, talkative{errDown}, errors.New("GET "+secretURL+": 500")).op)

		if got := log.String(); strings.Contains(got, "hunter2") || !strings.Contains(got, "example.com/a?key=xxxxx") {
			t.Errorf("want the URL without its secrets in:\n%s", got)
		}
	})
}
