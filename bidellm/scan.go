package bidellm

import "bytes"

// A scanner measures the text in JSON, in one pass and with no copy, which
// encoding/json cannot. It checks only that strings and brackets end, and leaves
// the rest of the grammar to the server.
type scanner struct {
	data   []byte
	at     int
	broken bool
}

// A field is the value of one of a request's own keys.
type field struct {
	json []byte
	text int // bytes of it

	// marked is the start of json, up to the end of the last object that has a cache_control.
	marked     []byte
	markedText int
}

// peek skips spaces and commas, and returns the byte that follows.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		switch c := s.data[s.at]; c {
		case ' ', '\t', '\r', '\n', ',':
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
	s.at++
	return true
}

// field reads the value that follows key. The keys inside it count as text, as they do in a
// tool's schema. In a message they come to about the tokens that mark its start and end.
func (s *scanner) field(key []byte) (f field) {
	s.take(':')
	s.peek()
	start := s.at
	depth, markDepth := 0, 0
	for !s.broken && (depth > 0 || s.at == start) {
		switch s.peek() {
		case '{', '[':
			s.at++
			depth++
		case '}', ']':
			s.at++
			if depth == markDepth {
				f.marked, f.markedText, markDepth = s.data[start:s.at], f.text, 0
			}
			depth--
		case '"':
			text := s.quoted()
			isKey := depth > 0 && s.take(':')
			if !isKey {
				f.text += textSize(key, text)
				continue
			}
			key = text
			f.text += len(key)
			if markDepth == 0 && string(key) == cacheControl && s.peek() == '{' {
				markDepth = depth
			}
		default:
			f.text += s.literal()
		}
	}
	f.json = s.data[start:s.at]
	return f
}

// quoted reads a string, and returns it with its escapes and without its quotes.
func (s *scanner) quoted() []byte {
	if !s.take('"') {
		s.broken = true
		return nil
	}
	rest := s.data[s.at:]
	for end := 0; ; end++ {
		n := bytes.IndexByte(rest[end:], '"')
		if n < 0 {
			s.broken = true
			return nil
		}
		end += n
		backslashes := end - len(bytes.TrimRight(rest[:end], `\`))
		if backslashes%2 == 0 {
			s.at += end + 1
			return rest[:end]
		}
	}
}

// literal reads a number, true, false or null, and returns the bytes of text that it counts for.
func (s *scanner) literal() int {
	start := s.at
	for s.at < len(s.data) && inLiteral(s.data[s.at]) {
		s.at++
	}
	switch {
	case s.at == start:
		s.broken = true
	case s.data[start] <= '9':
		return bytesPerToken // a prompt may be a list of tokens
	}
	return 0
}

func inLiteral(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || c == '-' || c == '+' || c == '.' || c == 'E'
}

// textSize returns the bytes that a string under key counts for.
func textSize(key, escaped []byte) int {
	switch string(key) {
	// These hold Base64, a URL that carries media, or sealed reasoning. Some may hold
	// plain text too, which has spaces.
	case "data", "url", "image_url", "file_data", "image", "images", "audio", "bytes", "result", "bytesBase64Encoded",
		"signature", "thoughtSignature", "thought_signature", "encrypted_content":
		if bytes.IndexByte(escaped, ' ') < 0 {
			return min(len(escaped), mediaTokens*bytesPerToken)
		}
	}
	return unescapedSize(escaped)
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
