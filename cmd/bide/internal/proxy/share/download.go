package share

import (
	"hash"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// A download is the state of a flight's body, as it comes from the upstream.
type download struct {
	read int64
	hash hash.Hash // of the body so far, if its path names a digest
	// idle is how long it may stall before its clients fetch for themselves; 0 is for ever.
	idle         time.Duration
	readingSince atomic.Pointer[time.Time] // nil between reads
}

// stall is how long the read under way has waited, if there is one.
func (d *download) stall() (stall time.Duration, reading bool) {
	if since := d.readingSince.Load(); since != nil {
		return time.Since(*since), true
	}
	return 0, false
}

func (f *flight) watchDownload() {
	if f.keeps {
		f.download.hash = newHash(f.ask.resource.path)
	}
	// A pause in anything but a registry's file may be that of a live stream. A body with
	// a length or a validator is timed as it is sent for, where it can be resumed.
	// An archive with neither is built as it is sent, so a second would pause too, or differ.
	a, h := f.ask, f.resp.Header
	repeatable := a.kind.isPackage() || a.kind != anything && !isArchive(a.resource.path)
	if repeatable && f.resp.ContentLength < 0 && len(h["Etag"])+len(h["Last-Modified"]) == 0 {
		f.download.idle = f.ask.group.upstream.IdleTimeout
	}
}

// Read gives the end of the body with its last byte if it can, so that a client
// who has that byte finds the entry in the cache.
func (f *flight) Read(p []byte) (int, error) {
	d := &f.download
	var idle *time.Timer
	if d.idle > 0 {
		idle = time.AfterFunc(d.idle, f.closeBody)
	}
	d.readingSince.Store(new(time.Now()))
	n, err := f.resp.Body.Read(p)
	d.readingSince.Store(nil)
	if idle != nil && !idle.Stop() {
		return 0, errLeftBehind
	}
	if d.hash != nil {
		d.hash.Write(p[:n])
	}
	if d.read += int64(n); d.read == f.resp.ContentLength {
		err = io.EOF
	}
	return n, err
}

// unframed reports whether only the end of its connection marks the end of a body.
func unframed(resp *http.Response) bool {
	return resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0 && !resp.Uncompressed
}
