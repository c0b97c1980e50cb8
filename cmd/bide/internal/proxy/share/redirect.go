package share

import (
	"net/http"
	"time"
)

// Inherit makes the final header of a redirected request fit to be kept under its first
// path. It takes on the redirect's terms if they are stricter, since "latest" may lead
// to a file that is good for a year.
func (c *Cache) Inherit(final http.Header, path string, redirect http.Header) {
	cc := directivesOf(redirect)
	if k := kindOfPath(path); k.isPackage() && !cc.private {
		if k >= goVersion {
			return // its body decides
		}
		if cc.noStore {
			redirect = http.Header{} // those are the terms of a signed URL
		}
	}
	if vary := redirect["Vary"]; len(vary) > 0 {
		final["Vary"] = append(final["Vary"], vary...)
	}
	if c.lifeLeft(redirect) >= c.lifeLeft(final) {
		return
	}
	for _, name := range []string{"Cache-Control", "Pragma", "Expires", "Date", "Age"} {
		delete(final, name)
		if len(redirect[name]) > 0 {
			final[name] = redirect[name]
		}
	}
}

// lifeLeft is negative for a response that is not shared at all.
func (c *Cache) lifeLeft(h http.Header) time.Duration {
	cc := directivesOf(h)
	if !cc.shared() {
		return -1
	}
	if lifetime, stated := cc.lifetime(h, timeIn(h, "Date", time.Now())); stated {
		return max(lifetime-ageOf(h), 0)
	}
	return c.limits.TTL
}
