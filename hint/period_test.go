package hint_test

import (
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/hint"
)

func TestARefusalWaitsOutOnlyWhatIsSpent(t *testing.T) {
	const hubSpot, azure, unified = "X-HubSpot-RateLimit-", "X-RateLimit-", "Anthropic-RateLimit-Unified-"
	for _, c := range []struct {
		prefix, headers string
		want            time.Duration
	}{
		{hubSpot, "Remaining: 0, Interval-Milliseconds: 10000, Daily-Remaining: 7", 10 * time.Second},
		{hubSpot, "Remaining: 5, Interval-Milliseconds: 10000, Secondly-Remaining: 0", time.Second},
		{hubSpot, "Remaining: 5, Interval-Milliseconds: 10000", 0},
		{azure, "Remaining-Tokens: 0, Reset-Tokens: 0, RenewalPeriod-Tokens: 60, RenewalPeriod-Requests: 99", time.Minute},
		{azure, "Remaining-Tokens: 0, Reset-Tokens: 8, RenewalPeriod-Tokens: 60", 8 * time.Second},
		{azure, "Remaining-Req-Minute: 0, Remaining-Tokens-Month: 0", time.Minute},
		{unified, "5h-Status: rejected, 5h-Reset: 30, 7d-Status: allowed_warning, 7d-Reset: 9000", 30 * time.Second},
	} {
		lines := strings.Split(c.prefix+strings.ReplaceAll(c.headers, ", ", "\n"+c.prefix), "\n")
		if got, ok := hint.Wait(response(429, lines...), now); got != c.want || ok != (got > 0) {
			t.Errorf("%s: got %v, %v; want %v", c.headers, got, ok, c.want)
		}
	}
	if got, ok := hint.Wait(response(200, "X-RateLimit-Remaining-Minute: 0"), now); ok {
		t.Errorf("a success asks for %v", got)
	}
}
