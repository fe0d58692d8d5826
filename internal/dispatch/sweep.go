package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	// sweepGrace is how long the backend has to wake a task before the sweep does.
	sweepGrace = 2 * time.Second
	sweepBatch = 500
	// walkPages bounds the batches that a walk through a state's tasks reads in one second.
	walkPages = 10
	// deepSweepEvery is how often all that lies below the index's mark is looked at.
	deepSweepEvery = time.Minute
	// deepSweepsAtOnce bounds the connections that a node's deep sweeps hold.
	deepSweepsAtOnce = 2
)

// graceOf is shorter for a pull queue, whose workers may all be waiting on nodes that have no hint of a task.
func graceOf(q *queue.Queue) time.Duration {
	if q.Pull != nil {
		return sweepGrace / 8
	}
	return sweepGrace
}

// sweep is the safety net: it finds tasks whose hints were lost, and attempts whose
// nodes were. In a healthy run it finds nothing. It also moves the index's mark on.
func (c *courier) sweep(ctx context.Context) error {
	if c.NoSweep {
		return nil
	}
	var heads store.Heads
	until := c.Store.Now().Add(-graceOf(c.queue.Load()))
	err := c.index.read(ctx, task.Cursor{}, func(ctx context.Context, mark task.Cursor) (err error) {
		heads, err = c.Store.Heads(ctx, c.num, mark.At, until)
		if err == nil {
			c.index.advance(mark.At, slices.Min(heads[:]))
		}
		return err
	})
	for i, state := range task.UnfinishedStates {
		if err == nil && heads[i] <= until {
			err = c.sweepState(ctx, state, heads[i], until, &c.swept[i])
		}
	}
	return err
}

// sweepState finds a state's first overdue task, and ends the leases that have run out. The claim loop reads the rest of a backlog.
func (c *courier) sweepState(ctx context.Context, state task.State, head, until task.Millis, walked *task.Cursor) error {
	// Tasks are claimed in due order, so most such leases are at the head.
	for after, expired := (task.Cursor{At: head}), 1; expired > 0; {
		rows, err := c.index.unattended(ctx, state, after, until)
		if err != nil || len(rows) == 0 {
			return err
		}
		expired, err = c.endLeases(ctx, rows)
		if state != task.Parked || !c.flow.State(time.Now()).Open {
			c.wakeups.found(rows[0].Hint)
			c.changed.raise()
		}
		if err != nil || len(rows) < sweepBatch {
			return err
		}
		if after = rows[len(rows)-1].Cursor(); walked.Before(after) {
			*walked = after
		}
	}
	// A walk finds the others, which are common only in a fair queue.
	pages := 1
	if c.queue.Load().Fair {
		pages = walkPages
	}
	return c.index.walk(ctx, state, walked, until, pages, func(rows []store.Due) error {
		_, err := c.endLeases(ctx, rows)
		return err
	})
}

// deepSweep is the sweep below the index's mark, where reads can be slow.
func (c *courier) deepSweep(ctx context.Context) error {
	if c.NoSweep || !dispatches(c.queue.Load()) {
		return nil
	}
	if time.Since(c.deepSweptAt) > deepSweepEvery {
		c.index.askDeepSweep(0)
		c.deepSweptAt = time.Now()
	}
	from, until := c.index.takeDeepSweep()
	if from > until || c.deepSweeps.Acquire(ctx, 1) != nil {
		return nil
	}
	rows, err := c.Store.Unfinished(ctx, c.num, task.Cursor{At: from}, until, sweepBatch)
	c.deepSweeps.Release(1)
	if err != nil {
		c.index.askDeepSweep(from)
		return err
	}
	if len(rows) == 0 {
		return nil
	}
	c.index.askDeepSweep(rows[0].At) // until they have all finished
	if len(rows) == sweepBatch {
		c.index.lowerMark(rows[len(rows)-1].At) // a backlog, which may well be quick to read from here on
	}
	var waiting []task.Hint
	for _, row := range rows {
		if !row.Running {
			waiting = append(waiting, row.Hint)
		}
	}
	c.wakeups.putFirst(waiting, bySweep)
	c.changed.raise()
	_, err = c.endLeases(ctx, rows)
	return err
}

// endLeases ends the attempts whose leases have run out, and returns how many of the rows those were.
func (c *courier) endLeases(ctx context.Context, rows []store.Due) (int, error) {
	q := c.queue.Load()
	end, result := (*task.Task).EndLease, task.Unknown
	if q.Pull != nil {
		end, result = func(t *task.Task, by task.Cause) (bool, error) { return t.Abandon(q.Retry, by.At), nil }, task.Failed
	}
	var changes []store.Change
	for _, row := range rows {
		if row.Expired && q.Unsupported == "" {
			changes = append(changes, store.Change{Queue: c.num, ID: row.ID, Apply: end})
		}
	}
	ended, err := c.endAside(ctx, q, changes, result)
	if ended > 0 {
		c.log.Warn("leases ran out before their attempts had a result", "count", ended)
	}
	return len(changes), err
}

// endAside gives tasks a result that no attempt of this node's brought, and returns how many took it.
func (c *courier) endAside(ctx context.Context, q *queue.Queue, changes []store.Change, result task.Result) (ended int, err error) {
	results, err := c.Store.ChangeAside(ctx, changes)
	results = slices.DeleteFunc(results, func(r store.Changed) bool { return !r.Wrote() })
	for _, r := range results {
		if result == task.Failed {
			tracing.EndLease(q.Name, r.Before, task.Report{Result: result, Error: r.After.LastError, Took: c.Store.Now().Sub(r.Before.StartedAt)})
		}
	}
	c.attempts.WithLabelValues(result.String()).Add(float64(len(results)))
	c.recorded(results)
	return len(results), err
}
