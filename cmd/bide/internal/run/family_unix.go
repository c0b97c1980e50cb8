//go:build unix

package run

import (
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
)

// A process is a row of the system's table of living processes.
type process struct{ id, parent, group int }

// A family finds the processes that a command has started, whatever group or session
// they have moved to.
type family struct {
	leader int // the command
	id     int // of the process group that it starts in, and of its guard; 0 for bide's own
	// olderChildren are those that bide had before, such as the tee of "> >(tee log)".
	// Any other is an orphan of the family. It is nil where bide cannot adopt orphans.
	olderChildren map[int]bool

	mu   sync.Mutex
	seen map[int]bool // the latest members, whose parents may have died since
}

// members lists the living processes. Signal 0 would count zombies too.
func (f *family) members() []int {
	table, err := processes()
	if err != nil && f.leader != 0 && syscall.Kill(f.leader, 0) == nil {
		return []int{f.leader} // as in a chroot without /proc
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	self, children := os.Getpid(), map[int][]int{}
	var queue []int
	for _, p := range table {
		children[p.parent] = append(children[p.parent], p.id)
		adopted := f.olderChildren != nil && p.parent == self && !f.olderChildren[p.id]
		if adopted || p.id == f.leader || f.seen[p.id] || f.id != 0 && p.group == f.id {
			queue = append(queue, p.id)
		}
	}
	f.seen = map[int]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; id != f.id && !f.seen[id] {
			f.seen[id] = true
			queue = append(queue, children[id]...)
		}
	}
	return slices.Sorted(maps.Keys(f.seen))
}

// signalAll reports whether there were any members.
func (f *family) signalAll(sig syscall.Signal) bool {
	members := f.members()
	for _, id := range members {
		send(id, sig)
	}
	return len(members) > 0
}

func send(id int, sig syscall.Signal) {
	_ = syscall.Kill(id, sig)             // it may have just ended
	_ = syscall.Kill(id, syscall.SIGCONT) // a stopped process would not act on sig
}
