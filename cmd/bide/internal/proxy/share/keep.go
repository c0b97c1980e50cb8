package share

import (
	"io"
	"net/http"
	"slices"
	"strings"
)

// renew stores what a 304 has said of stale.
func (f *flight) renew(stale *entry, learned facts) {
	a, c := f.ask, f.ask.group.cache
	if f.reply = replyOf(a, f.resp.Header, learned); f.reply != nil {
		f.entry = &entry{reply: f.reply, length: stale.length, open: stale.open}
	}
	c.retire(f, func() {
		if f.reply != nil && slices.Equal(f.reply.vary, stale.vary) {
			c.store.renew(a, stale, f.reply)
		} else {
			c.store.drop(a)
		}
	})
}

// admit decides whether a fetched response is shared and kept.
func (f *flight) admit(learned facts) {
	a, c, size := f.ask, f.ask.group.cache, f.resp.ContentLength
	if a.req.Method == http.MethodHead {
		size = 0
	} else if a.kind.isPackage() && learned.status == http.StatusOK {
		learned.grade = whole // until its body says otherwise
	}
	if size <= c.limits.EntrySize && len(f.resp.Trailer) == 0 && !isEventStream(f.resp) {
		f.reply = replyOf(a, f.resp.Header, learned)
	}
	if f.keeps = f.reply != nil && a.keepsStatus(learned.status) && f.reply.usefulFor() > 0; f.keeps {
		f.spool.file = c.store.begin(a, f.reply)
	}
	if f.spool.file != nil {
		f.spool.limit = c.limits.EntrySize
	} else if (size < 0 || size > minWindow) && c.store.crowded() {
		f.spool.limit = min(f.spool.limit, minWindow)
	}
	if size > f.spool.limit {
		f.reply, f.keeps = nil, false
	}
	f.watchDownload()
}

// keepsStatus is true of more than a 200, as a build that runs again during an outage
// must be sent the same way: on to a file's host, or to the next registry.
func (a *ask) keepsStatus(status int) bool {
	switch {
	case status == http.StatusOK:
		return true
	case a.sharesAcrossTokens() || a.group.cache.limits.Dir == "":
		return false
	}
	isRedirect := status > http.StatusMultipleChoices && status < http.StatusBadRequest && status != http.StatusNotModified
	return isRedirect || isGone(status) && a.kind != anything
}

func isEventStream(resp *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
}

// complete stores the body, unless it is plainly not what the upstream meant to send.
func (f *flight) complete(body parts, length int64) {
	a, c, r := f.ask, f.ask.group.cache, f.reply
	if f.keeps && r.isFile(a) {
		var content io.ReaderAt = &joined{parts: body}
		if f.spool.file != nil {
			content = f.spool.file
		}
		found, header := r.facts, r.header.unpack()
		in := inspection{path: a.resource.path, kind: a.kind, header: header, unframed: unframed(f.resp), hash: f.download.hash}
		if found.grade = in.grade(io.NewSectionReader(content, 0, length)); found.grade != r.grade {
			r = replyOf(a, header, found)
		}
	}
	c.retire(f, func() {
		if f.keeps && r.grade != damaged {
			c.store.put(a, r, body, f.spool.file)
		}
	})
	f.release()
}
