package callflags

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// The titles of the shared groups, which --help prints after a command's own. A command may add
// flags of its own to them.
const (
	PolicyGroup = "Retries and timeouts"
	GateGroup   = "Rate limits"
)

// groupAnnotation holds the title of a flag's group.
const groupAnnotation = "bide-group"

// Group lists the named flags under title in --help. Groups, and the flags in each, print in
// the order in which the flags were defined. A flag that is in a group already moves, so a
// command can lift a shared flag such as --rate into its first group. Group panics if set
// lacks one of the flags.
func Group(set *pflag.FlagSet, title string, names ...string) {
	set.SortFlags = false
	for _, name := range names {
		if err := set.SetAnnotation(name, groupAnnotation, []string{title}); err != nil {
			panic(err)
		}
	}
}

// GroupRest is [Group] for all the flags that are in no group yet.
func GroupRest(set *pflag.FlagSet, title string) {
	set.SortFlags = false
	set.VisitAll(func(f *pflag.Flag) {
		if f.Annotations[groupAnnotation] == nil {
			Group(set, title, f.Name)
		}
	})
}

// Usage returns the flags' part of --help: the command's own groups, then the
// shared groups, then the flags that are in no group.
func Usage(set *pflag.FlagSet) string {
	var titles []string
	groups := map[string]*pflag.FlagSet{}
	set.VisitAll(func(f *pflag.Flag) {
		title := strings.Join(f.Annotations[groupAnnotation], "")
		if f.Hidden {
			return
		}
		if groups[title] == nil {
			titles = append(titles, title)
			groups[title] = new(pflag.FlagSet)
		}
		groups[title].AddFlag(f)
	})
	last := []string{PolicyGroup, GateGroup, ""}
	slices.SortStableFunc(titles, func(a, b string) int { return slices.Index(last, a) - slices.Index(last, b) })

	ungrouped := "Flags"
	if len(titles) > 1 {
		ungrouped = "Other flags"
	}
	var text strings.Builder
	for _, title := range titles {
		fmt.Fprintf(&text, "%s:\n%s\n", cmp.Or(title, ungrouped), groups[title].FlagUsages())
	}
	return strings.TrimSpace(text.String())
}
