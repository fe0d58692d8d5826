package dispatch

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// rateStretch is how much time a node reserves at once. It is also how far
// ahead of its turn a task is claimed, and how late a turn may still be used.
const rateStretch = 200 * time.Millisecond

// pacer holds max_rate over all nodes. Through the queue's row, a node that has
// work reserves the next stretch of time, and spaces its starts evenly in it.
// An idle node reserves nothing, so a busy one gets the whole rate.
// Only the claim loop touches it.
type pacer struct {
	queue task.QueueNum
	store *store.Store

	rate  float64
	turns []time.Time
}

// allow returns how many tasks may be claimed now, at most room; or else how long to wait.
func (p *pacer) allow(ctx context.Context, rate float64, room int, work *wakeups) (starts int, wait time.Duration, err error) {
	if rate != p.rate {
		p.rate, p.turns = rate, nil
	}
	for len(p.turns) > 0 && time.Since(p.turns[0]) > rateStretch {
		p.turns = p.turns[1:]
	}
	if len(p.turns) == 0 {
		due, _, err := work.peek(ctx, min(max(int(rate*rateStretch.Seconds()), 1), room))
		if len(due) == 0 {
			return 0, 0, err
		}
		if err := p.reserve(ctx, len(due)); err != nil {
			return 0, 0, err
		}
	}
	if wait := time.Until(p.turns[0]) - rateStretch; wait > 0 {
		return 0, wait, nil
	}
	return min(len(p.turns), room), 0, nil
}

func (p *pacer) reserve(ctx context.Context, starts int) error {
	gap := time.Duration(float64(time.Second) / p.rate)
	in, err := p.store.ReserveStarts(ctx, p.queue, time.Duration(starts)*gap)
	if err != nil {
		return err
	}
	first := time.Now().Add(in)
	for i := range starts {
		p.turns = append(p.turns, first.Add(time.Duration(i)*gap))
	}
	return nil
}

// assign gives each job a turn. The turns of tasks that another node won are kept for the next claim.
func (p *pacer) assign(jobs []job) {
	for i := range jobs {
		jobs[i].notBefore, p.turns = p.turns[0], p.turns[1:]
	}
}
