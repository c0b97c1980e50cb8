// Package lazy spares each start of the program the work that few runs need.
package lazy

import (
	"regexp"
	"strings"
	"sync"
)

// Regexp returns a function that compiles, at its first call, a pattern that matches any of the choices.
func Regexp(choices ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.Join(choices, "|")) })
}
