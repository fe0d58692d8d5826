package dispatch

import (
	"context"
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

// ends is the attempts that are over and not yet recorded.
type ends struct {
	added   signal
	mu      sync.Mutex
	changes []store.Change
}

func (e *ends) add(end store.Change) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.changes = append(e.changes, end)
	e.added.raise()
}

// peek returns all that are waiting. They count toward full until they are replaced.
func (e *ends) peek() []store.Change {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.changes
}

// replace takes out the first n, and puts those that are left of them back.
func (e *ends) replace(n int, left []store.Change) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.changes = slices.Concat(left, e.changes[n:])
}

func (e *ends) full() bool { return len(e.peek()) >= endsLimit }

// conclude decides what an attempt's report means for its task.
func (c *courier) conclude(j job, report task.Report) {
	policy, now := c.queue.Load().Retry, j.now()
	c.end(j, report.Result, func(t *task.Task) { t.Conclude(report, policy, now) })
}

// handBack ends attempts that were never sent.
func (c *courier) handBack(jobs []job) {
	for _, j := range jobs {
		c.conclude(j, task.Report{Result: task.Released})
	}
}

// end lines up for the store the change that ends a job.
func (c *courier) end(j job, result task.Result, change func(*task.Task)) {
	c.addPayload(-len(j.task.Payload))
	j.task.Payload = nil
	if j.probe {
		c.probing.Store(false)
	}
	c.attempts.WithLabelValues(result.String()).Inc()
	c.ends.add(store.Ending(j.task, change))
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

// finishOnce records what it can. It fails if any result must wait, as for a row that another session has locked.
func (c *courier) finishOnce() error {
	ctx, ends := context.Background(), c.ends.peek()
	results, err := c.Store.Record(ctx, ends)
	if err != nil {
		c.warn(ctx, "recording attempts", err)
		return err
	}
	var left []store.Change
	for i, r := range results {
		if task.IsPassing(r.Err) {
			left, err = append(left, ends[i]), r.Err
		}
	}
	c.ends.replace(len(ends), left)
	c.changed.raise()
	c.recorded(results)
	return err
}

// recorded tells the log and the backend what the ends of attempts have made of their tasks.
func (c *courier) recorded(results []store.Changed) {
	var retries []task.Hint
	for _, r := range results {
		if !r.Wrote() {
			continue
		}
		c.OnEnd(r.After)
		c.log.Recorded(r.After)
		if r.After.State.Waiting() {
			retries = append(retries, r.After.Hint())
		}
	}
	if len(retries) > 0 {
		c.Backend.Arm(retries)
	}
}
