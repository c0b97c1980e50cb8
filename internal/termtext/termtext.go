// Package termtext makes text from servers and users safe to print.
package termtext

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bide-go/bide/internal/redact"
)

// Line returns s as one line of a message: URLs lose their secrets, and the rest
// is escaped as by [Escape].
func Line(s string) string { return Escape(redact.Text(s)) }

// Escape writes whatever a terminal would act on or hide as a Go escape: control
// characters, line breaks, direction marks, and bytes that are not UTF-8.
func Escape(s string) string {
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteRune(r)
		} else {
			quoted := strconv.Quote(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}
