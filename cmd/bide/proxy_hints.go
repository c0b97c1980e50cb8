package main

import (
	"os"
	"slices"
	"strings"
)

const npmTarballs = "--replace-registry-host=always"

// proxyHints says how to point tools at the proxy at url. Given a command to run
// and the values of --env, it says only what they lack.
func proxyHints(url string, command, env []string) []string {
	switch given := slices.Concat(command, env); {
	case len(command) == 0:
		return []string{
			"for Go:    GOPROXY=" + url,
			"for npm:   --registry=" + url + " " + npmTarballs,
			"for pip:   --index-url=" + url + "/simple",
			"for Maven: a mirror in settings.xml, with the URL " + url,
		}
	case mentions(given, "npm") && !mentions(slices.Concat(given, os.Environ()), "replace-registry-host"):
		return []string{"hint: without " + npmTarballs + ", npm may fetch tarballs past the proxy"}
	case len(env) == 0 && !mentions(command, strings.TrimPrefix(url, "http://")):
		return []string{"hint: --env NAME gives the command the proxy's URL"}
	}
	return nil
}

// mentions finds a setting's name, spelled as a flag or as a variable.
func mentions(texts []string, name string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(strings.ReplaceAll(strings.ToLower(text), "_", "-"), name)
	})
}
