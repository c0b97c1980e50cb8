package run

import (
	"errors"
	"os"
	"syscall"

	"github.com/bide-go/bide/internal/spool"
)

// A hold keeps an attempt's standard output back until the attempt is known to be the
// last. Writing a file and cutting it back would not do, as others may write to it too.
type hold struct {
	to      *os.File
	kept    spool.Buffer
	mention func() // is told of each write that is held
	lost    error  // why it gave up, and lets the output flow
}

func (h *hold) Write(p []byte) (int, error) {
	if h.lost != nil {
		return h.to.Write(p)
	}
	if hasNoReader(h.to) {
		return 0, syscall.EPIPE
	}
	h.mention()
	_, h.lost = h.kept.Write(p)
	if h.lost == nil {
		return len(p), nil
	}
	if errors.Is(h.lost, spool.ErrFull) {
		h.lost = errors.New("it is over 1 GiB; have the command write the file itself")
	}
	if err := h.release(); err != nil {
		return 0, err
	}
	return h.to.Write(p)
}

func (h *hold) release() error {
	defer h.kept.Close()
	_, err := h.kept.WriteTo(h.to)
	return err
}
