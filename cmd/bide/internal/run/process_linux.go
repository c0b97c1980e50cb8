package run

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithParent covers the one signal that cannot be passed on, SIGKILL.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// adoptOrphans makes bide the parent of any descendant whose own has ended. It returns
// the children that bide has so far.
func adoptOrphans() map[int]bool {
	if unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != nil {
		return nil
	}
	children := map[int]bool{}
	err := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	if errors.Is(err, unix.ECHILD) {
		return children // as is usual, and without reading the whole table
	}
	table, _ := processes()
	for _, p := range table {
		if p.parent == os.Getpid() {
			children[p.id] = true
		}
	}
	return children
}

// processes reads /proc, since many containers lack ps.
func processes() (table []process, err error) {
	if _, ok := readProcess(os.Getpid()); !ok {
		return nil, errors.New("/proc is not mounted")
	}
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if p, ok := readProcess(id); ok {
			table = append(table, p)
		}
	}
	return table, err
}

func readProcess(id int) (p process, alive bool) {
	stat, _ := os.ReadFile(procFile(id, "stat"))
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	var state string
	_, err := fmt.Sscan(string(afterName), &state, &p.parent, &p.group)
	p.id = id
	return p, err == nil && state != "Z"
}

func procFile(id int, name string) string { return fmt.Sprintf("/proc/%d/%s", id, name) }
