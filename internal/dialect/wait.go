package dialect

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// These are the readers of waits that rows are made of.

// longestWait is the bound that package hint promises.
const longestWait = 365 * 24 * time.Hour

func fixed(wait time.Duration) func(document) (time.Duration, bool) {
	return func(document) (time.Duration, bool) { return wait, true }
}

// number reads the longest of the waits at paths.
func number(paths string, unit time.Duration) func(document) (time.Duration, bool) {
	return func(d document) (wait time.Duration, found bool) {
		for _, n := range d.find(paths) {
			if count, ok := amount(n.text); ok {
				wait, found = max(wait, times(count, unit)), true
			}
		}
		return wait, found
	}
}

// retryInfo reads the longest delay in the google.rpc.RetryInfo details.
func retryInfo(d document) (wait time.Duration, found bool) {
	for _, detail := range d.find("details") {
		if !detail.has("@type", isRetryInfo) {
			continue
		}
		for _, delay := range detail.find("retryDelay retry_delay") { // Protocol Buffers' JSON allows either name
			if length, ok := duration(delay.text); ok {
				wait, found = max(wait, length), true
			}
		}
	}
	return wait, found
}

// shopifyRefill is the time until the bucket holds what the query costs.
func shopifyRefill(d document) (time.Duration, bool) {
	var cost, available, perSecond float64
	for path, value := range map[string]*float64{
		"requestedQueryCost": &cost, "throttleStatus.currentlyAvailable": &available, "throttleStatus.restoreRate": &perSecond,
	} {
		if found := d.find("extensions.cost." + path); len(found) > 0 {
			*value, _ = amount(found[0].text)
		}
	}
	if perSecond == 0 || cost <= available {
		return 0, false
	}
	return times((cost-available)/perSecond, time.Second), true
}

// quotedHeaders reads the wait in the headers that a body quotes.
func quotedHeaders(d document) (time.Duration, bool) {
	h := http.Header{}
	for _, headers := range d.find("metadata.headers") {
		for _, header := range headers.children {
			h.Add(header.name, header.text)
		}
	}
	if len(h) == 0 || d.WaitIn == nil {
		return 0, false
	}
	h["Date"] = d.Header["Date"]
	return d.WaitIn(h)
}

// pushback reads gRPC's own hint. One that is there and cannot be read means stop.
func pushback(d document) (time.Duration, bool) {
	values := d.Header["Grpc-Retry-Pushback-Ms"]
	ms, err := strconv.ParseUint(strings.Join(values, ","), 10, 31)
	if err != nil {
		return 0, false
	}
	return time.Duration(ms) * time.Millisecond, true
}

func stopPushback(d document) bool {
	_, readable := pushback(d)
	return d.Header["Grpc-Retry-Pushback-Ms"] != nil && !readable
}

// timeUnits are the units of a time in words, by their names in the singular.
var timeUnits = map[string]time.Duration{
	"ms": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour, "day": 24 * time.Hour,
}

// timeAfter reads the longest time that follows one of phrases in a message, be it
// "17 seconds" or "1m3.5s". It takes the phrases in lower case.
func timeAfter(phrases ...string) func(document) (time.Duration, bool) {
	return func(d document) (wait time.Duration, found bool) {
		for _, message := range d.find(messages) {
			text := strings.ToLower(message.text)
			for _, phrase := range phrases {
				_, rest, _ := strings.Cut(text, phrase)
				if length, ok := leadingTime(rest); ok {
					wait, found = max(wait, length), true
				}
			}
		}
		return wait, found
	}
}

func leadingTime(text string) (time.Duration, bool) {
	first, text := cutWord(text)
	count, isNumber := amount(first)
	if !isNumber {
		return duration(first)
	}
	name, _ := cutWord(text)
	unit := cmp.Or(timeUnits[name], timeUnits[strings.TrimSuffix(name, "s")])
	return times(count, unit), unit != 0
}

// cutWord drops the punctuation that ends a word.
func cutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	rest = strings.TrimLeftFunc(text, func(c rune) bool { return c > ' ' && c != '"' })
	return strings.TrimRight(text[:len(text)-len(rest)], ".,;:!)'"), rest
}

// duration reads "1.5s" or "900ms". A count of seconds may be too large for Go's parser.
func duration(s string) (time.Duration, bool) {
	if d, err := time.ParseDuration(s); err == nil {
		return min(d, longestWait), d >= 0
	}
	digits, inSeconds := strings.CutSuffix(s, "s")
	seconds, ok := amount(digits)
	return times(seconds, time.Second), ok && inSeconds
}

// amount reads a finite number that is not negative.
func amount(s string) (float64, bool) {
	if n, err := strconv.ParseFloat(s, 64); err == nil && n >= 0 && !math.IsInf(n, 0) {
		return n, true
	}
	return 0, false
}

func times(count float64, unit time.Duration) time.Duration {
	return time.Duration(math.Round(min(count*float64(unit), float64(longestWait))))
}
