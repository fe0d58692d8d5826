package dispatch

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const (
	// rateStretch is how much time a node reserves at once. It is also how far
	// ahead of its turn a task is claimed, and how late a turn may still be used.
	rateStretch = 200 * time.Millisecond
	// Below scarceRate a wasted turn shows, so a hint, whose task may be gone, is not reason enough to reserve one.
	scarceRate = 50
)

// pacer holds max_rate over all nodes. Through the queue's row, a node that has
// work reserves the next stretch of time, and spaces its starts evenly in it.
// It reserves only a stretch that is about to begin, by when it knows whether
// the work is still there. So no turn is wasted, and a busy node gets the whole rate.
// Only the claim loop touches it.
type pacer struct {
	queue task.QueueNum
	store Store

	rate    float64
	turns   []time.Time
	askFrom time.Time // before this, the next stretch is too far off to reserve
}

// blocked returns how long it is until there can be a turn.
func (p *pacer) blocked(rate float64) time.Duration {
	if rate != p.rate {
		p.rate, p.turns, p.askFrom = rate, nil, time.Time{}
	}
	return time.Until(p.askFrom)
}

// allow returns how many tasks may be claimed now, at most room; or else how long
// to wait. count says how many are due, up to a number.
func (p *pacer) allow(ctx context.Context, rate float64, room int, count func(context.Context, int) (int, error)) (starts int, wait time.Duration, err error) {
	if wait := p.blocked(rate); wait > 0 {
		return 0, wait, nil
	}
	for len(p.turns) > 0 && time.Since(p.turns[0]) > rateStretch {
		p.turns = p.turns[1:]
	}
	if len(p.turns) == 0 {
		due, err := count(ctx, min(max(int(rate*rateStretch.Seconds()), 1), room))
		if due == 0 {
			return 0, 0, err
		}
		if err := p.reserve(ctx, due); err != nil {
			return 0, 0, err
		}
	}
	return min(len(p.turns), room), time.Until(p.askFrom), nil
}

func (p *pacer) reserve(ctx context.Context, starts int) error {
	gap := time.Duration(float64(time.Second) / p.rate)
	in, reserved, err := p.store.ReserveStarts(ctx, p.queue, time.Duration(starts)*gap, rateStretch)
	if err != nil {
		return err
	}
	first := time.Now().Add(in)
	if !reserved {
		// At random, so that no node is always the first to ask.
		p.askFrom = first.Add(-rateStretch + time.Millisecond + rand.N(rateStretch/4))
		return nil
	}
	for i := range starts {
		p.turns = append(p.turns, first.Add(time.Duration(i)*gap))
	}
	return nil
}

// assign gives each job a turn. The turns of tasks that another node won are kept for the next claim.
func (p *pacer) assign(jobs []job) {
	for i := range jobs {
		if p.turns[0].After(jobs[i].notBefore) {
			jobs[i].notBefore = p.turns[0]
		}
		p.turns = p.turns[1:]
	}
}
