package bidellm

import "bytes"

// maxDepth bounds the scanner's recursion. No prompt comes near it.
const maxDepth = 1000

// A scanner measures the text in JSON, in one pass and with no copy, which
// encoding/json cannot. It checks only that strings and brackets end, and leaves
// the rest of the grammar to the server.
type scanner struct {
	data   []byte
	at     position
	mark   position // the end of the last object that has a cache_control
	broken bool
}

// A position is a place in the JSON, and the bytes of text before it.
type position struct{ offset, text int }

// peek skips what separates values, and returns the byte that follows.
func (s *scanner) peek() byte {
	for ; s.at.offset < len(s.data); s.at.offset++ {
		switch c := s.data[s.at.offset]; c {
		case ' ', '\t', '\r', '\n', ',', ':':
		default:
			return c
		}
	}
	s.broken = true
	return 0
}

// take reads c if it is next.
func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at.offset++
	return true
}

// more reports whether an object or a list goes on, and otherwise reads its end.
func (s *scanner) more(end byte) bool { return !s.take(end) && !s.broken }

// value reads the value of key, and returns its JSON. The keys inside it count as text,
// as they do in a tool's schema. In a message they come to about the tokens that mark
// its start and end.
func (s *scanner) value(key []byte, depth int) []byte {
	first := s.peek()
	start := s.at.offset
	switch {
	case s.broken || depth > maxDepth:
		s.broken = true
	case first == '{':
		s.object(depth)
	case first == '[':
		s.at.offset++
		for s.more(']') {
			s.value(key, depth+1)
		}
	case first == '"':
		s.at.text += textSize(key, s.quoted())
	default:
		s.literal()
	}
	return s.data[start:s.at.offset]
}

func (s *scanner) object(depth int) {
	s.at.offset++
	marked := false
	for s.more('}') {
		key := s.quoted()
		s.at.text += len(key)
		if string(key) == cacheControl && s.peek() == '{' {
			marked = true
		}
		s.value(key, depth+1)
	}
	if marked {
		s.mark = s.at
	}
}

// quoted reads a string, and returns it with its escapes and without its quotes.
func (s *scanner) quoted() []byte {
	if !s.take('"') {
		s.broken = true
		return nil
	}
	rest := s.data[s.at.offset:]
	for end := 0; ; end++ {
		n := bytes.IndexByte(rest[end:], '"')
		if n < 0 {
			s.broken = true
			return nil
		}
		end += n
		backslashes := 0
		for backslashes < end && rest[end-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			s.at.offset += end + 1
			return rest[:end]
		}
	}
}

// literal reads a number, true, false or null.
func (s *scanner) literal() {
	rest, n := s.data[s.at.offset:], 0
	for n < len(rest) && inLiteral(rest[n]) {
		n++
	}
	s.at.offset += n
	switch {
	case n == 0:
		s.broken = true
	case rest[0] <= '9':
		s.at.text += bytesPerToken // a prompt may be a list of tokens
	}
}

func inLiteral(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || c == '-' || c == '+' || c == '.' || c == 'E'
}

// textSize returns the bytes that a string under key counts for.
func textSize(key, escaped []byte) int {
	if mayHoldMedia(key) && bytes.IndexByte(escaped, ' ') < 0 {
		return min(len(escaped), mediaTokens*bytesPerToken)
	}
	return unescapedSize(escaped)
}

// mayHoldMedia reports whether key is one for Base64, a URL that carries media, or
// sealed reasoning. Some of these may hold plain text too, which has spaces.
func mayHoldMedia(key []byte) bool {
	switch string(key) {
	case "data", "url", "image_url", "file_data", "image", "images", "audio", "bytes", "result", "bytesBase64Encoded",
		"signature", "thoughtSignature", "thought_signature", "encrypted_content":
		return true
	}
	return false
}

// unescapedSize returns the length of a string in UTF-8.
func unescapedSize(s []byte) int {
	const short, long = len(`\n`), len(`\u0000`)
	size := len(s)
	for i := 0; i+short <= len(s); {
		switch {
		case s[i] != '\\':
			plain := bytes.IndexByte(s[i:], '\\')
			if plain < 0 {
				return size
			}
			i += plain
		case s[i+1] == 'u' && i+long <= len(s):
			size -= long - unitSize([4]byte(s[i+short:]))
			i += long
		default:
			size -= short - 1
			i += short
		}
	}
	return size
}

// unitSize returns the bytes in UTF-8 of a unit of UTF-16, from its hexadecimal digits.
func unitSize(hex [4]byte) int {
	switch {
	case hex[0] == '0' && hex[1] == '0' && hex[2] < '8':
		return 1
	case hex[0] == '0' && hex[1] < '8':
		return 2
	case (hex[0] == 'd' || hex[0] == 'D') && hex[1] >= '8':
		return 2 // half of a pair
	}
	return 3
}
