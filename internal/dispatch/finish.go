package dispatch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	// finishGap lets results gather into one commit. The first after a lull waits for nothing.
	finishGap = 20 * time.Millisecond
	// With this many results unrecorded, a courier stops claiming.
	endsLimit = 4000
	// lastFinish is how long a stopping courier keeps trying a store that is down.
	// What it cannot record is sent again when the lease runs out.
	lastFinish = 5 * time.Second
)

var errRowsLocked = errors.New("another database session has locked the tasks")

// ends is the attempts that are over and not yet recorded.
type ends struct {
	added signal
	mu    sync.Mutex
	swaps []store.Swap
}

func (e *ends) add(swaps ...store.Swap) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.swaps = append(e.swaps, swaps...)
	e.added.raise()
}

// peek returns all that are waiting. They count toward full until they are replaced.
func (e *ends) peek() []store.Swap {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.swaps
}

// replace takes out the first n, and puts those that are left of them back.
func (e *ends) replace(n int, left []store.Swap) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.swaps = slices.Concat(left, e.swaps[n:])
}

func (e *ends) full() bool { return len(e.peek()) >= endsLimit }

// conclude decides what an attempt's report means for its task.
func (c *courier) conclude(j job, report task.Report) {
	policy, now := c.queue.Load().Retry, j.now()
	next := c.end(j, report.Result, func(t *task.Task) { t.Conclude(report, policy, now) })
	if next.SnoozesForNothing() && c.logBudget.Allow() {
		c.log.Warn("the receiver keeps snoozing a task for no time, so it waits longer; answer with a real wait",
			"id", next.ID, "wait", next.NextAttemptAt.Sub(now).String())
	}
}

// handBack ends attempts that were never sent.
func (c *courier) handBack(jobs []job) {
	for _, j := range jobs {
		c.conclude(j, task.Report{Result: task.Released})
	}
}

// end lines up for the store the change that ends a job, and returns what it makes of the task.
func (c *courier) end(j job, result task.Result, change func(*task.Task)) *task.Task {
	c.addPayload(-len(j.task.Payload))
	j.task.Payload = nil
	next := new(*j.task)
	change(next)
	if j.probe {
		c.probing.Store(false)
	}
	c.attempts.WithLabelValues(result.String()).Inc()
	if next.State == task.Dead && c.logBudget.Allow() {
		c.log.Error("task is dead", "id", next.ID, "attempts", next.Attempts, "error", next.LastError)
	}
	c.ends.add(store.Swap{Old: j.task, New: next, Again: change})
	return next
}

// finishLoop records results until ctx ends, and then the last of them.
func (c *courier) finishLoop(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-c.ends.added:
		}
		began := time.Now()
		for c.finishOnce() != nil && loop.Sleep(ctx, storeRetry) {
		}
		loop.Sleep(ctx, finishGap-time.Since(began))
	}
	for deadline := time.Now().Add(lastFinish); c.finishOnce() != nil; time.Sleep(storeRetry) {
		if time.Now().After(deadline) {
			c.log.Error("stopping with attempts unrecorded; they will be repeated", "count", len(c.ends.peek()))
			return
		}
	}
}

func (c *courier) finishOnce() error {
	swaps := c.ends.peek()
	if len(swaps) == 0 {
		return nil
	}
	ctx := context.Background()
	locked, err := c.Store.Record(ctx, c.num, swaps)
	if err != nil {
		c.warn(ctx, "recording attempts", err)
		return err
	}
	c.ends.replace(len(swaps), locked)
	c.changed.raise()
	var retries []task.Hint
	for _, swap := range swaps {
		if swap.New.State.Waiting() {
			retries = append(retries, swap.New.Hint())
		}
	}
	if len(retries) > 0 {
		c.Backend.Arm(retries)
	}
	if len(locked) > 0 {
		return errRowsLocked
	}
	return nil
}
