package callflags_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/bide-go/bide/cmd/bide/internal/callflags"
)

func TestGroupsPrintInTheOrderOfTheirFlagsAndThenTheSharedOnes(t *testing.T) {
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	callflags.Add(set, callflags.Defaults{})
	for _, name := range []string{"a", "b", "c", "loose", "secret", "one-limit"} {
		set.Bool(name, false, "")
	}
	set.Lookup("secret").Hidden = true
	callflags.Group(set, "Start here", "b", "rate")
	callflags.Group(set, callflags.GateGroup, "one-limit")
	callflags.Group(set, "Output", "c")
	callflags.Group(set, "Start here", "a")
	callflags.Group(set, "Hidden", "secret")

	outline := strings.Join(strings.Fields(strings.Join(
		regexp.MustCompile(`(?m)^\S.*:$|^ +--\S+`).FindAllString(callflags.Usage(set), -1), " ")), " ")
	want := `^Start here: --rate --a --b Output: --c Retries and timeouts: [^:]+ Rate limits: [^:]+ --one-limit Other flags: --loose$`
	if !regexp.MustCompile(want).MatchString(outline) || strings.Count(outline, "--rate") != 1 {
		t.Errorf("the help's outline is %s", outline)
	}
}
