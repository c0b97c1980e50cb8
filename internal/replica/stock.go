package replica

import (
	"fmt"
	"time"

	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/store"
)

const (
	// A batch is what waits, or what was used in the last batchTime, and is never more slots
	// than that time has. So a slow rate is reserved slot by slot, in the order of asking.
	batchTime = 50 * time.Millisecond
	// leastLate is how late a reserved send may always be, since timers are.
	leastLate = 5 * time.Millisecond
)

// A block is sends that the store has granted: slots that are gap apart, or else an amount.
type block struct {
	from  limit.Time
	gap   time.Duration
	count int64
}

// A stock is what this process has reserved of one cell.
type stock struct {
	share  limit.Share
	blocks []block
	// ask is how much to ask for; 0 for nothing. The first slot must come within so long.
	ask         int64
	within      time.Duration
	asked       bool
	deniedUntil limit.Time

	// What was used in the batchTime from usedFrom on, and in the one before.
	used, usedBefore int64
	usedFrom         limit.Time
}

// Next says when this process has s in stock, and asks the store for it if it has to. It returns
// [limit.Never] until the store has answered. The calls that wait want so much in all, and the
// first can wait for as long as within.
func (r *Replica) Next(now limit.Time, s *limit.Share, wanted int64, within time.Duration) limit.Time {
	st := r.stocks[s.Cell]
	if st == nil {
		st = new(stock)
		r.stocks[s.Cell] = st
	}
	if st.share.Blind && !s.Blind { // the reading has come that it was waiting for
		st.deniedUntil = 0
	}
	st.share, within = *s, min(within, s.Ahead)
	left, batch := st.lapse(now), st.batch(now, wanted)
	covered := left >= s.Amount
	stillDenied := now < st.deniedUntil && (s.Gap == 0 || st.deniedUntil.Sub(now) > within)
	runsLow := s.Gap > 0 && left <= batch/2 && batch > 1 // asking early hides the store's distance
	if (!covered || runsLow) && !stillDenied && !st.asked {
		st.ask, st.within, r.wanted = batch-left, within, true
	}
	switch {
	case s.Amount == 0:
		return 0
	case covered && s.Cell.Kind == limit.PaceCell && st.blocks[0].from.Add(-s.Early) <= now && now.Sub(r.lookedAt) > batchTime:
		r.wanted = true // another process may have been refused since the slot was reserved
		return limit.Never
	case covered:
		return st.blocks[0].from.Add(-s.Early)
	case stillDenied:
		return st.deniedUntil
	}
	return limit.Never
}

// Take uses up s, or as much of it as is in stock.
func (r *Replica) Take(s *limit.Share) {
	st := r.stocks[s.Cell]
	if st == nil {
		return
	}
	st.used += s.Amount
	for due := s.Amount; due > 0 && len(st.blocks) > 0; {
		due -= st.drop(due)
	}
}

// drop takes up to n off the first block, and returns how much it took.
func (st *stock) drop(n int64) int64 {
	b := &st.blocks[0]
	n = min(n, b.count)
	b.from, b.count = b.from.Add(time.Duration(n)*b.gap), b.count-n
	if b.count == 0 {
		st.blocks = st.blocks[1:]
	}
	return n
}

// lapse drops what it is too late to use, and returns what is left.
func (st *stock) lapse(now limit.Time) (left int64) {
	oldest := now.Add(min(st.share.Early, 0) - max(st.share.Late, leastLate))
	for len(st.blocks) > 0 && st.blocks[0].from < oldest {
		b := st.blocks[0]
		if b.gap > 0 {
			b.count = int64((oldest.Sub(b.from)-1)/b.gap) + 1
		}
		st.drop(b.count)
	}
	for _, b := range st.blocks {
		left += b.count
	}
	return left
}

func (st *stock) batch(now limit.Time, wanted int64) int64 {
	if age := now.Sub(st.usedFrom); age >= batchTime {
		st.usedBefore = st.used * int64(batchTime) / int64(age)
		st.used, st.usedFrom = 0, now
	}
	s := &st.share
	most := s.Most
	if s.Gap > 0 {
		most = int64(batchTime / s.Gap)
	}
	return max(min(max(wanted, st.usedBefore), most), s.Amount)
}

// askForStock adds to request what is wanted, and returns the stocks that its results are for.
func (r *Replica) askForStock(now limit.Time, request *store.Request) (turns, draws []*stock) {
	for cell, st := range r.stocks {
		s := &st.share
		st.asked = st.ask > 0
		switch {
		case st.asked && s.Gap > 0:
			request.Turns = append(request.Turns, store.Turn{Name: cellName(s), Count: st.ask, Gap: s.Gap, Within: st.within + s.Early})
			turns = append(turns, st)
		case st.asked:
			request.Draws = append(request.Draws, store.Draw{
				Name: cellName(s), Least: min(s.Amount, st.ask), Most: st.ask, Room: s.Room, Window: now.Sub(s.Since), Keep: s.Keep,
			})
			draws = append(draws, st)
		case len(st.blocks) == 0 && now.Sub(st.usedFrom) > limit.IdleTime:
			delete(r.stocks, cell)
		}
		st.ask = 0
	}
	return turns, draws
}

func (st *stock) receive(now limit.Time, result store.Result) {
	s := &st.share
	st.asked, st.deniedUntil = false, 0
	switch {
	case result.Granted > 0 && s.Gap > 0:
		st.blocks = append(st.blocks, block{now.Add(result.Wait), s.Gap, result.Granted})
	case result.Granted > 0:
		st.blocks = append(st.blocks, block{now, 0, result.Granted})
	case s.Cell.Kind == limit.QuotaCell, s.Cell.Kind == limit.WindowCell: // it has room again when somebody is admitted
		st.deniedUntil = now.Add(pollGap)
	default:
		st.deniedUntil = now.Add(max(result.Wait-s.Early, leastLate))
	}
}

// cellName is part of the stored format.
func cellName(s *limit.Share) string {
	switch s.Cell.Kind {
	case limit.RateCell:
		return facts.RateTurn(s.Gap)
	case limit.CostCell:
		return facts.CostDraw
	case limit.QuotaCell:
		return fmt.Sprintf("quota/%x/%x", s.Cell.ID, s.Cell.Part)
	case limit.WindowCell:
		return fmt.Sprintf("window/%x", s.Cell.ID)
	case limit.PaceCell:
		return fmt.Sprintf("pace/%x/%x", s.Cell.ID, s.Cell.Part)
	}
	return fmt.Sprintf("test/%x", s.Cell.ID)
}
