package callflags

import (
	"fmt"
	"time"

	"github.com/bide-go/bide/internal/setting"
)

// A rate is the value of --rate: n requests in each period.
type rate struct {
	n   int
	per time.Duration
}

func (r *rate) Set(text string) (err error) {
	r.n, r.per, err = setting.ParseRate(text)
	return err
}

func (r *rate) String() string {
	if r.n == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%v", r.n, r.per)
}

func (*rate) Type() string { return "rate" }
