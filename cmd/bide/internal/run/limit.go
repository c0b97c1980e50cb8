package run

import (
	"bytes"
	"math"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

// A tool's own account of why it failed is within its last lines. An earlier mention of
// a limit is one that it got over.
const (
	lastLines = 25
	lastBytes = 16 << 10
)

// Tools rarely print how long the server asked for, so that is guessed. The guesses start
// short, for a limit a second, and a dozen of them outlast a limit a minute three times.
const (
	firstGuess   = 2 * time.Second
	guessGrowth  = 1.5
	longestGuess = 30 * time.Second
)

// limitMessage matches what tools print for a rate limit.
var limitMessage = lazy.Regexp(
	`The requested URL returned error: 429\b`,               // curl, git
	`\breading \S+: 429\b`,                                  // go
	`^npm (error|ERR!) code E429\b`,                         // npm
	`HTTP [Ee]rror 429\b|too many 429 error responses`,      // pip, urllib
	`\b429 Client Error\b`,                                  // pip's log
	`failed to get .*response.*, got 429\b`,                 // cargo
	`(?i:\btoomanyrequests:)|too many requests to registry`, // docker, skopeo
	`error parsing HTTP 429 |unexpected HTTP status: 429\b`, // docker
	`API rate limit (already )?exceeded`,                    // gh
	`exceeded a secondary rate limit`,                       // gh
	`(^|: |; |\()HTTP 429\b`,                                // gh, git
	`(: |\(|\(status |ERROR )429:? Too Many Requests`,       // buildx, uv, cargo publish, wget
)

var (
	// warning starts a line about something that the tool went on from.
	warning = lazy.Regexp(`(?i)^\s*(npm )?warn(ing)?\b`)
	// statedWait is the header, as curl -i and -v show it, or ghcr.io's words.
	statedWait = lazy.Regexp(`(?i)retry-after: *(\w+, .* GMT|[^,\s]+)`)
	// noVersions is all that pip says, both of an index that refuses it and of a misspelt name.
	noVersions = lazy.Regexp(`^ERROR: Could not find a version .*\(from versions: none\)`)
)

// findLimit looks for a rate limit in the end of a failed attempt's output.
func findLimit(tail []byte, now time.Time) (f findings) {
	lines := bytes.FieldsFunc(withoutColour(tail), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range lines[max(len(lines)-lastLines, 0):] {
		f.limit = f.limit || limitMessage().Match(line) && !warning().Match(line)
		f.noVersions = f.noVersions || noVersions().Match(line)
		if m := statedWait().FindSubmatch(line); m != nil {
			f.statedWait, _ = parseWait(string(m[1]), now)
		}
	}
	return f
}

// guessWait returns the wait after a limit that has been met so many times before.
func guessWait(before int) time.Duration {
	return time.Duration(min(float64(firstGuess)*math.Pow(guessGrowth, float64(before)), float64(longestGuess)))
}
