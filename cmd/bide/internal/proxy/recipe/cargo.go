package recipe

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// cargoScript stands in for cargo, and adds arguments after any +toolchain. cargo would not
// hand them to a subcommand that is a program of its own, such as clippy, so the script starts
// that itself, and has it call back through $CARGO.
const cargoScript = `#!/bin/sh
case $1 in +*) export RUSTUP_TOOLCHAIN="${1#+}"; shift;; esac
if command -v "cargo-$1" >/dev/null; then CARGO=$0 exec "cargo-$1" "$@"; fi
exec %s %s "$@"
`

// WithCargoArgs makes each cargo that a command starts take args. It may write to dir, and
// returns the command to run and the variables that it needs.
func WithCargoArgs(command, args []string, dir string) (_, env []string, err error) {
	isCargo := strings.TrimSuffix(filepath.Base(command[0]), ".exe") == "cargo"
	if runtime.GOOS == "windows" { // which runs no script
		if isCargo {
			at := 1 + max(slices.IndexFunc(command, func(arg string) bool { return strings.HasPrefix(arg, "+") }), 0)
			command = slices.Concat(command[:at], args, command[at:])
		}
		return command, nil, nil
	}

	cargo := "cargo"
	if isCargo {
		cargo = command[0]
	}
	if cargo, err = exec.LookPath(cargo); err != nil {
		return nil, nil, err
	}
	if cargo, err = filepath.Abs(cargo); err != nil {
		return nil, nil, err
	}
	script := filepath.Join(dir, "cargo")
	if isCargo {
		command = append([]string{script}, command[1:]...)
	}
	env = []string{"PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH")}
	return command, env, os.WriteFile(script, fmt.Appendf(nil, cargoScript, Quote(cargo), Quote(args...)), 0o700)
}

// Quote joins words as sh would read them.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
