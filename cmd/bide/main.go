// Bide gets HTTP requests and commands through rate limits and passing faults. It
// waits as long as the server asks, and makes all of its requests wait together.
//
// Run "bide help" for its commands and flags.
package main

import (
	"errors"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/run"
	"github.com/bide-go/bide/cmd/bide/internal/termtext"
)

func main() {
	run.ServeAsHelper()
	os.Exit(int(execute(newRootCommand())))
}

// usageTemplate differs from cobra's own in that the flags come in groups.
const usageTemplate = `Usage:{{if .HasAvailableSubCommands}}
  {{.CommandPath}} COMMAND [flags]

Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}{{else}}
  {{.UseLine}}{{end}}{{if .HasExample}}

Examples:
{{.Example}}{{end}}

{{groupedFlags .LocalFlags}}{{if .HasAvailableSubCommands}}

Run '{{.CommandPath}} COMMAND --help' for a command's flags.{{end}}
`

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "bide",
		Short:         "Get HTTP requests and commands through rate limits and passing faults",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		// cobra takes what follows -- for arguments, and not for an unknown command.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return exit.Usagef(`no command is named; to retry a program, write "bide run -- PROGRAM"`)
			}
			return cmd.Help()
		},
	}
	cobra.AddTemplateFunc("groupedFlags", callflags.Usage)
	root.SetUsageTemplate(usageTemplate)
	root.AddCommand(
		newFetchCommand(),
		newRunCommand(),
		newDemoCommand(),
		newProxyCommand(),
		newCacheCommand(),
		newStatusCommand(),
	)

	// Left to itself, cobra answers an unknown shell with its help and exit code 0.
	root.InitDefaultCompletionCmd()
	completion, _, err := root.Find([]string{"completion"})
	cobra.CheckErr(err)
	completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return root
}

// execute runs the command line, and prints the error that ends it. Signals are
// left to each command, since they do not all mean the same by them.
func execute(root *cobra.Command) exit.Code {
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteC()
	if err != nil && !started {
		err = misuse(cmd, err)
	}
	code, show := exit.Of(err)
	if show {
		root.PrintErrln("bide:", termtext.Line(err.Error()))
		if code == exit.Usage {
			root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		}
	}
	return code
}

// misuse words an error from parsing the command line. Some of those would quote
// what may be a flag's value, and so a credential.
func misuse(cmd *cobra.Command, err error) error {
	if !cmd.HasParent() && len(os.Args) > 1 && strings.HasPrefix(os.Args[1], "-") {
		return exit.Usagef(`flags go after the command's name, as in "bide fetch -s URL"`)
	}
	if e, ok := errors.AsType[*pflag.NotExistError](err); ok && e.GetSpecifiedShortnames() != "" {
		return exit.Usagef("unknown flag: -%s", e.GetSpecifiedName())
	}
	if e, ok := errors.AsType[*pflag.InvalidValueError](err); ok && errors.Is(err, strconv.ErrSyntax) && e.GetFlag().Value.Type() != "bool" {
		return exit.Usagef("--%s needs a number", e.GetFlag().Name)
	}
	return exit.Usagef("%s", strings.Join(strings.Fields(err.Error()), " "))
}

// release is set by the linker in a release's binaries. The go command records no
// version for a module that it builds in a workspace's subfolder.
var release string

// version is the release, or the module's version as "go install" recorded it.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
