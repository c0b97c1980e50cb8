package dialect

import (
	"cmp"
	"encoding/base64"
	"math"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// These are the readers of waits that rows are made of.

func aMinute(document) []time.Duration { return []time.Duration{time.Minute} }

// number reads the counts of a unit at paths.
func number(paths string, unit time.Duration) func(document) []time.Duration {
	return func(d document) (waits []time.Duration) {
		for _, n := range d.find(paths) {
			if count, ok := amount(n.text); ok {
				waits = append(waits, wire.Times(count, unit))
			}
		}
		return waits
	}
}

// amount reads a finite number that is not negative. In JSON it may have an exponent.
func amount(s string) (float64, bool) {
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil && n >= 0 && !math.IsInf(n, 0)
}

func isRetryInfo(name string) bool { return path.Base(name) == "google.rpc.RetryInfo" }

// retryInfo reads the google.rpc.RetryInfo details that are written in JSON.
func retryInfo(d document) (waits []time.Duration) {
	for _, detail := range d.find("details") {
		wait, ok := wire.ParseWait(detail.get("retryDelay retry_delay")) // Protocol Buffers' JSON allows either name
		if ok && detail.has("@type", isRetryInfo) {
			waits = append(waits, wait)
		}
	}
	return waits
}

// packedRetryInfo reads those that are in Base64: in Connect's error, or in gRPC's trailer.
func packedRetryInfo(d document) (waits []time.Duration) {
	const statusDetails, anyType, anyValue, retryDelay, secondsField, nanosField = "3", "1", "2", "1", "1", "2"
	add := func(typeName, info string) {
		for _, field := range parseProto(info).find(retryDelay) {
			delay := parseProto(field.text)
			seconds, okSeconds := amount(cmp.Or(delay.get(secondsField), "0"))
			nanos, okNanos := amount(cmp.Or(delay.get(nanosField), "0"))
			if okSeconds && okNanos && isRetryInfo(typeName) {
				waits = append(waits, wire.Times(seconds*float64(time.Second)+nanos, time.Nanosecond))
			}
		}
	}
	for _, detail := range d.find("details") {
		add(detail.get("type"), fromBase64(detail.get("value")))
	}
	for _, field := range parseProto(fromBase64(d.Header.Get("Grpc-Status-Details-Bin"))).find(statusDetails) {
		detail := parseProto(field.text)
		add(detail.get(anyType), detail.get(anyValue))
	}
	return waits
}

// fromBase64 takes text with or without padding, and decodes as much of it as is valid.
func fromBase64(text string) string {
	data, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	return string(data)
}

// pushback reads gRPC's own hint.
func pushback(d document) []time.Duration {
	ms, err := strconv.ParseUint(strings.Join(d.Header["Grpc-Retry-Pushback-Ms"], ","), 10, 31)
	if err != nil {
		return nil
	}
	return []time.Duration{wire.Times(float64(ms), time.Millisecond)}
}

// shopifyRefill is the time until the bucket holds what the query costs.
func shopifyRefill(d document) (waits []time.Duration) {
	for _, cost := range d.find("extensions.cost") {
		needed, okNeeded := amount(cost.get("requestedQueryCost"))
		available, okAvailable := amount(cost.get("throttleStatus.currentlyAvailable"))
		perSecond, _ := amount(cost.get("throttleStatus.restoreRate"))
		if okNeeded && okAvailable && perSecond > 0 && needed > available {
			waits = append(waits, wire.Times((needed-available)/perSecond, time.Second))
		}
	}
	return waits
}

// quotedHeaders reads the wait in the headers that a body quotes.
func quotedHeaders(d document) []time.Duration {
	h := http.Header{}
	for _, quoted := range d.find("metadata.headers") {
		for _, header := range quoted.children {
			h.Add(header.name, header.text)
		}
	}
	if len(h) == 0 || d.WaitIn == nil {
		return nil
	}
	h["Date"] = d.Header["Date"]
	if wait, ok := d.WaitIn(h); ok {
		return []time.Duration{wait}
	}
	return nil
}

// statedPeriod takes a limit's period, as in "50 per 60s", for the wait if nothing else names
// one. It is only the most that the wait can be, so a long one would end calls that could
// have got through.
func statedPeriod(d document) []time.Duration {
	periods := timeAfter(" per ")(d)
	if d.wait > 0 || periods == nil || slices.Max(periods) == 0 || slices.Max(periods) > time.Minute {
		return nil
	}
	return periods
}

// timeAfter reads the times that follow phrases in a message, be it "17 seconds" or "1m3.5s".
// It takes the phrases in lower case.
func timeAfter(phrases ...string) func(document) []time.Duration {
	return func(d document) (waits []time.Duration) {
		for _, message := range d.find(messages) {
			text := strings.ToLower(message.text)
			for _, phrase := range phrases {
				_, rest, _ := strings.Cut(text, phrase)
				if wait, ok := leadingTime(rest); ok {
					waits = append(waits, wait)
				}
			}
		}
		return waits
	}
}

// timeUnits are the units of a time in words, by their names in the singular.
var timeUnits = map[string]time.Duration{
	"ms": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour, "day": 24 * time.Hour,
}

func leadingTime(text string) (time.Duration, bool) {
	first, text := cutWord(text)
	count, isNumber := wire.ParseNumber(first)
	if !isNumber {
		return wire.ParseWait(first)
	}
	name, _ := cutWord(text)
	unit := cmp.Or(timeUnits[name], timeUnits[strings.TrimSuffix(name, "s")])
	return wire.Times(count, unit), unit != 0
}

// cutWord drops the punctuation that ends a word.
func cutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	rest = strings.TrimLeftFunc(text, func(c rune) bool { return c > ' ' && c != '"' })
	return strings.TrimRight(text[:len(text)-len(rest)], ".,;:!)'"), rest
}
