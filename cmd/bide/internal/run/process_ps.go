//go:build unix && !linux

package run

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
)

func dieWithParent(*syscall.SysProcAttr) {}

func adoptOrphans() map[int]bool { return nil }

func processes() (table []process, err error) {
	out, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "state=").Output()
	for line := range strings.Lines(string(out)) {
		var p process
		var state string
		if _, err := fmt.Sscan(line, &p.id, &p.parent, &p.group, &state); err == nil && state[0] != 'Z' {
			table = append(table, p)
		}
	}
	return table, err
}
