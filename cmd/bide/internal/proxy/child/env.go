package child

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// First is the name that stands for the first upstream in a variable's value.
const First = "url"

// A Variable is one that tells a command where the proxy is.
type Variable struct{ name, value string }

// ParseVariable reads NAME, which is set to the proxy's URL, or NAME=VALUE with {url} or
// one of the upstreams' names in braces. Its errors leave the value out, as it may be a secret.
func ParseVariable(text string, upstreams []string) (Variable, error) {
	name, value, hasValue := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	switch {
	case name == "" || strings.ContainsAny(name, ", \t$"):
		return Variable{}, errors.New("needs the name of one variable, such as GOPROXY; repeat the flag for more")
	case !hasValue:
		value = "{" + First + "}"
	case !slices.ContainsFunc(append([]string{First}, upstreams...), func(u string) bool { return u != "" && strings.Contains(value, "{"+u+"}") }):
		return Variable{}, fmt.Errorf("the value of %s must have {url}, or an upstream's {NAME}, where the proxy's URL goes", name)
	}
	return Variable{name, value}, nil
}

// For returns NAME=VALUE, given the proxy's URL for each name.
func (v Variable) For(urls map[string]string) string {
	var pairs []string
	for name, url := range urls {
		pairs = append(pairs, "{"+name+"}", url)
	}
	return v.name + "=" + strings.NewReplacer(pairs...).Replace(v.value)
}
