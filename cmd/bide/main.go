// Bide gets HTTP requests through rate limits and passing faults. It waits as
// long as the server asks, and makes all of its requests wait together.
//
// Run "bide help" for its commands and flags.
package main

import (
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bide-go/bide/internal/exit"
	"github.com/bide-go/bide/internal/termtext"
)

func main() {
	os.Exit(int(execute(newRootCommand())))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "bide",
		Short:         "Get HTTP requests through rate limits and passing faults",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newFetchCommand(),
		newDemoCommand(),
		newProxyCommand(),
	)
	return root
}

// execute runs the command line, and prints the error that ends it. Signals are
// left to each command, since they do not all mean the same by them.
func execute(root *cobra.Command) exit.Code {
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		// cobra checks these after this hook, but they are usage errors too.
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		if err := cmd.ValidateFlagGroups(); err != nil {
			return err
		}
		started = true
		return nil
	}

	cmd, err := root.ExecuteC()
	if err != nil && !started {
		err = exit.Usagef("%s", strings.Join(strings.Fields(err.Error()), " "))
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

// version is the module's version, as the go command recorded it in the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
