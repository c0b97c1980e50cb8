package run

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/bide-go/bide/internal/wire"
)

var (
	// clients are programs that mostly talk to one registry or API.
	clients = []string{"go", "npm", "pip", "uv", "cargo", "git", "docker", "gh"}
	// launchers say nothing of what a command does.
	launchers = []string{"sh", "bash", "dash", "zsh", "env", "exec", "sudo", "timeout", "python", "node", "npx"}
)

// GuessKey names the limit that a command is likely to meet: the host of its first URL,
// or else the client that it names, or else its program.
func GuessKey(command []string) string {
	words := strings.FieldsFunc(strings.Join(command, " "), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\"'`;&|()", r)
	})
	var client, program string
	for _, word := range slices.Backward(words) {
		name := strings.TrimRight(strings.TrimSuffix(filepath.Base(word), ".exe"), "0123456789.")
		switch {
		case slices.Contains(clients, name):
			client = name
		case name != "" && !slices.Contains(launchers, name) && word[0] != '-' && !strings.ContainsAny(word, "=@"):
			program = filepath.Base(word)
		}
	}
	for _, word := range words {
		if host := hostIn(word); host != "" {
			return "run " + host
		}
	}
	if client != "" {
		return "run " + client
	}
	return "run " + program
}

// hostIn returns the host of a URL, which may follow a flag's or a variable's name.
func hostIn(word string) string {
	_, rest, isURL := strings.Cut(word, "://")
	u, err := url.Parse("//" + rest)
	if !isURL || err != nil {
		return ""
	}
	return wire.Host(u)
}
