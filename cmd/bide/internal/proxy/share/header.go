package share

import (
	"net/http"
	"strings"
)

// A packedHeader is a header as "name:value" lines. Unlike a map, it cannot change,
// its size is known, and a cache full of them costs the garbage collector little.
type packedHeader string

func pack(h http.Header, without string) packedHeader {
	text := make([]byte, 0, 1024)
	for name, values := range h {
		if name == without {
			continue
		}
		for _, value := range values {
			text = append(append(text, name...), ':')
			text = append(append(text, value...), '\n') // which net/http lets into no value
		}
	}
	return packedHeader(text)
}

func (p packedHeader) unpack() http.Header {
	lines := strings.Count(string(p), "\n")
	h, values := make(http.Header, lines), make([]string, lines) // one allocation serves the first of each name
	for line := range strings.Lines(string(p)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		if h[name] == nil && len(values) > 0 {
			h[name], values = values[:0:1], values[1:]
		}
		h[name] = append(h[name], value)
	}
	return h
}
