package wire

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// ErrExpired is wrapped by the error of a request that was not sent, because its signature
// expired while it waited. The same request, signed again, may succeed.
var ErrExpired = errors.New("expired while the request waited, so it was not sent")

const (
	// AWS accepts a signature for five minutes "in most cases". S3, DynamoDB, STS and
	// Azure's storage allow fifteen.
	shortSignature, longSignature = 5 * time.Minute, 15 * time.Minute

	amzDate   = "20060102T150405Z"
	jwtPrefix = "Bearer eyJ" // Base64 for `{"`

	// transitTime is allowed for a request to reach the server, or a tenth of its life if less.
	transitTime = 2 * time.Second

	maxToken = 16 << 10
)

// MayExpire is a quick test that [SendBy] might find something.
func MayExpire(req *http.Request) bool {
	auth, query := First(req.Header, "Authorization"), req.URL.RawQuery
	return strings.HasPrefix(auth, jwtPrefix) || strings.HasPrefix(auth, "AWS4-") || strings.HasPrefix(auth, "SharedKey") ||
		strings.Contains(query, "Expires=") || strings.Contains(query, "sig=")
}

// SendBy returns a function that tells when it is too late to send req, by the signature or
// token that shows in it; zero for never. It is zero too if that had expired when the call
// began: that is not our doing, and our clock may be wrong.
func SendBy(req *http.Request, began time.Time) func() time.Time {
	return func() time.Time {
		expiry, _ := expiryOf(req)
		life := expiry.Sub(began)
		if life <= 0 {
			return time.Time{}
		}
		return expiry.Add(-min(transitTime, life/10))
	}
}

// CheckExpiry returns an error that wraps [ErrExpired] if [SendBy] has passed. It ends with
// advice on how to add a credential after the wait.
func CheckExpiry(req *http.Request, began time.Time, advice string) error {
	last := SendBy(req, began)()
	if last.IsZero() || !time.Now().After(last) {
		return nil
	}
	_, what := expiryOf(req)
	return fmt.Errorf("the %s %w; make it last longer, or add it after the wait: %s", what, ErrExpired, advice)
}

func expiryOf(req *http.Request) (at time.Time, what string) {
	if at := urlExpiry(req.URL.Query()); !at.IsZero() {
		return at, "URL's signature"
	}
	if at := signatureExpiry(req.Header); !at.IsZero() {
		return at, "signature"
	}
	return tokenExpiry(First(req.Header, "Authorization")), "token"
}

// urlExpiry knows the signed URLs of S3, Cloud Storage, CloudFront and Azure's storage.
func urlExpiry(query url.Values) time.Time {
	for _, prefix := range [...]string{"X-Amz-", "X-Goog-"} {
		signed, err1 := time.Parse(amzDate, query.Get(prefix+"Date"))
		seconds, err2 := strconv.ParseUint(query.Get(prefix+"Expires"), 10, 31)
		if err1 == nil && err2 == nil {
			return signed.Add(time.Duration(seconds) * time.Second)
		}
	}
	if unix, err := strconv.ParseUint(query.Get("Expires"), 10, 40); err == nil && query.Has("Signature") {
		return time.Unix(int64(unix), 0)
	}
	if at, err := time.Parse(time.RFC3339, query.Get("se")); err == nil && query.Has("sig") {
		return at
	}
	return time.Time{}
}

// signatureExpiry knows AWS's Signature Version 4 and Azure's Shared Key.
func signatureExpiry(h http.Header) time.Time {
	auth := First(h, "Authorization")
	if signed, err := time.Parse(amzDate, First(h, "X-Amz-Date")); err == nil && strings.HasPrefix(auth, "AWS4-") {
		for _, service := range [...]string{"s3", "dynamodb", "sts"} {
			if strings.Contains(auth, "/"+service+"/aws4_request") {
				return signed.Add(longSignature)
			}
		}
		return signed.Add(shortSignature)
	}
	if signed, err := http.ParseTime(cmp.Or(First(h, "X-Ms-Date"), First(h, "Date"))); err == nil && strings.HasPrefix(auth, "SharedKey") {
		return signed.Add(longSignature)
	}
	return time.Time{}
}

// tokenExpiry reads a JSON Web Token's "exp".
func tokenExpiry(auth string) time.Time {
	const year33658 = 1e12
	if !strings.HasPrefix(auth, jwtPrefix) || len(auth) > maxToken {
		return time.Time{}
	}
	_, rest, _ := strings.Cut(auth, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
	var claims struct{ Exp float64 }
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Exp < 1 || claims.Exp > year33658 {
		return time.Time{}
	}
	return time.Unix(int64(claims.Exp), 0)
}
