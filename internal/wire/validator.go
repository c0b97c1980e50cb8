package wire

import (
	"net/http"
	"strings"
	"time"
)

// strongAge is how old a Last-Modified must be, by the response's Date, to show
// that the content did not change twice in that second (RFC 9110, 8.8.2.2).
const strongAge = time.Minute

// Validator returns the header that names the version of a response's content: its
// ETag, or else its Last-Modified. If that is strong, another response with the same
// value has the same bytes, so that one may continue the other.
func Validator(h http.Header) (field, value string, strong bool) {
	if tag := First(h, "Etag"); tag != "" {
		// Azure's storage leaves out the quotes.
		return "Etag", tag, !strings.HasPrefix(tag, "W/") && !strings.HasPrefix(tag, "w/")
	}
	value = First(h, "Last-Modified")
	if value == "" {
		return "", "", false
	}
	modified, err1 := http.ParseTime(value)
	date, err2 := http.ParseTime(First(h, "Date"))
	return "Last-Modified", value, err1 == nil && err2 == nil && date.Sub(modified) >= strongAge
}
