package wire

import (
	"net/http"
	"net/url"
	"testing"
	"time"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func signed(query, authorization string) *http.Request {
	return &http.Request{URL: &url.URL{RawQuery: query}, Header: http.Header{
		"Authorization": {authorization}, "X-Amz-Date": {"20260301T120000Z"}, "X-Ms-Date": {noon.Format(http.TimeFormat)},
	}}
}

var lives = []struct {
	query, authorization string
	life                 time.Duration // 0 for no end
}{
	{"", "AWS4-HMAC-SHA256 Credential=K/20260301/us-east-1/bedrock/aws4_request, Signature=0", 5 * time.Minute},
	{"", "AWS4-HMAC-SHA256 Credential=K/20260301/us-east-1/s3/aws4_request, Signature=0", 15 * time.Minute},
	{"", "SharedKey account:c2ln", 15 * time.Minute},
	{"", "Bearer eyJ9.eyJleHAiOjE3NzIzNzAwMDB9.c2ln", time.Hour},
	{"X-Amz-Date=20260301T120000Z&X-Amz-Expires=60", "", time.Minute},
	{"X-Goog-Date=20260301T115900Z&X-Goog-Expires=120", "", time.Minute},
	{"Expires=1772366460&Signature=0", "", time.Minute},
	{"se=2026-03-01T12%3A01%3A00Z&sig=0", "", time.Minute},

	{"X-Amz-Date=20260301T110000Z&X-Amz-Expires=60", "", 0}, // it came expired
	{"Expires=1772366460", "", 0},
	{"", "Bearer eyJ9.e30.c2ln", 0},
	{"", "Bearer opaque", 0},
}

func TestSendByIsJustBeforeAVisibleExpiry(t *testing.T) {
	for _, c := range lives {
		var want time.Time
		if c.life > 0 {
			want = noon.Add(c.life - transitTime)
		}
		req := signed(c.query, c.authorization)
		if got := SendBy(req, noon)(); !got.Equal(want) || c.life > 0 && !MayExpire(req) {
			t.Errorf("%+v: got %v, and MayExpire %v", c, got, MayExpire(req))
		}
	}
}

func FuzzSendBy(f *testing.F) {
	for _, c := range lives {
		f.Add(c.query, c.authorization)
	}
	f.Fuzz(func(t *testing.T, query, authorization string) {
		if got := SendBy(signed(query, authorization), noon)(); !got.IsZero() && !got.After(noon) {
			t.Errorf("got %v, which is before the call", got)
		}
	})
}
