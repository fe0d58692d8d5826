package dispatch

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/dispatch/flow"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	probeGap = 500 * time.Millisecond
	// holdLapses is how long the breaker stays open with no task to probe with.
	holdLapses = 30 * time.Second
)

// probe takes the place of a claim while the breaker is open, and there is nothing else to send or no connection.
// It tries the target with one task at a time, so that a target that is swamped can recover.
func (c *courier) probe(ctx context.Context, q *queue.Queue, state flow.State) (time.Duration, error) {
	if c.probing.Load() || c.workers.room(1, false) == 0 || c.tooMuchPayload() {
		return probeGap, nil
	}
	if wait := max(time.Until(c.nextProbe), c.pacer.blocked(q.MaxRate)); wait > 0 {
		return wait, nil
	}
	// A task that is turned away goes to the back, so each probe takes another.
	rows, err := c.index.due(ctx, store.DueRead{States: []task.State{task.Parked}, Until: c.Store.Now(), Limit: 1})
	if err == nil && len(rows) == 0 && state.Unreachable {
		rows, err = c.index.due(ctx, store.DueRead{States: []task.State{task.Scheduled, task.Retrying}, Until: c.Store.Now(), Limit: 1})
	}
	if err != nil {
		return 0, err
	}
	if len(rows) > 0 && q.MaxRate > 0 {
		starts, wait, err := c.pacer.allow(ctx, q.MaxRate, 1, func(context.Context, int) (int, error) { return 1, nil })
		if starts == 0 {
			return wait, err
		}
	}
	c.nextProbe = time.Now().Add(probeGap)
	jobs, err := c.claim(ctx, q, store.HintsOf(rows), byBacklog, false)
	if len(jobs) == 0 {
		c.flow.Doubt(time.Now(), holdLapses)
		return 0, err
	}
	jobs[0].probe = true
	c.probing.Store(true)
	c.start(view{q, true}, jobs)
	return 0, nil
}
