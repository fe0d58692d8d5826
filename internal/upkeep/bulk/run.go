package bulk

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	// A chunk is written in parts, side by side, so that one is at work while another waits for the disk.
	chunk, part = 2000, 1000
	pollEvery   = time.Second
)

// Run works on operations until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	var baiting sync.WaitGroup
	defer baiting.Wait()
	baiting.Go(func() { r.bait(ctx) })
	for ctx.Err() == nil {
		op, err := r.store.ClaimOperation(ctx, r.since)
		if op != nil {
			err = r.run(ctx, op)
			if err == nil {
				continue
			}
		}
		r.warn(ctx, "a bulk operation was interrupted; it will be taken up again", err)
		select {
		case <-ctx.Done():
		case <-r.started:
		case <-time.After(pollEvery):
		}
	}
}

func (r *Runner) bait(ctx context.Context) {
	for ctx.Err() == nil {
		r.warn(ctx, "looking for nodes of an earlier version failed", r.store.SetBait(ctx))
		task.Sleep(ctx, store.BaitEvery)
	}
}

func (r *Runner) warn(ctx context.Context, message string, err error) {
	if err != nil && ctx.Err() == nil && r.store.Err() == nil {
		r.log.Warn(message, "error", err)
	}
}

func (r *Runner) run(ctx context.Context, op *operation.Operation) error {
	q, err := r.store.NumberedQueue(ctx, op.Queue)
	if err != nil {
		return err
	}
	if q == nil || op.UndoneBy != "" { // an old node resumes one that was undone
		return r.stop(ctx, op)
	}
	for goOn := true; goOn && ctx.Err() == nil; {
		goOn, err = r.step(ctx, q, op)
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) stop(ctx context.Context, op *operation.Operation) error {
	if err := r.store.StopOperation(ctx, op.Queue, op.ID); err != nil {
		return err
	}
	return r.store.ReleaseOperation(ctx, op, 0)
}

// step does one chunk, and reports whether to go on. It walks through the queue
// first, and then comes back to the tasks that were locked, for as long as they are.
func (r *Runner) step(ctx context.Context, queue *queue.Queue, op *operation.Operation) (goOn bool, err error) {
	c, claimed := work{op: op}, time.Now()
	if op.Action == operation.BulkUndo {
		var safe bool
		c.vetoes, safe, err = r.vetoes(ctx, op)
		if err != nil {
			return false, err
		}
		if !safe {
			return false, r.stop(ctx, op)
		}
	}
	if err := r.choose(ctx, &c); err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx) // a shutdown waits for the writes, so that their count is kept
	if time.Since(claimed) > pollEvery {
		claimed = time.Now()
		goOn, err = r.store.SaveOperation(ctx, op, false)
		if !goOn {
			return false, err
		}
	}
	// A node that has stalled past its claim must change nothing: the operation may have been stopped and undone since.
	within, cancel := context.WithDeadline(ctx, claimed.Add(store.OperationLease-pollEvery))
	defer cancel()
	results, err := r.write(within, queue, op.Action, c.changes())
	if err := cmp.Or(err, within.Err()); err != nil {
		return false, err
	}
	if c.overLimit.Load() {
		r.log.Warn("a bulk operation was stopped at its max_matched", "queue", queue.Name, "operation", op.ID, "changed", op.Changed)
		return false, r.stop(ctx, op)
	}

	metLock := c.advance(results)
	done := op.Locked.Walked && len(op.Locked.Spans) == 0
	goOn, err = r.store.SaveOperation(ctx, op, done)
	if done && err == nil {
		r.log.Info("a bulk operation is done", "queue", queue.Name, "operation", op.ID, "changed", op.Changed)
	}
	if goOn && metLock && op.Locked.Walked {
		return false, r.store.ReleaseOperation(ctx, op, pollEvery) // others have the runner meanwhile
	}
	return goOn, err
}

// write returns a result for each change, unless it fails.
func (r *Runner) write(ctx context.Context, queue *queue.Queue, action operation.Action, changes []store.Change) ([]store.Changed, error) {
	results := make([]store.Changed, len(changes))
	var parts errgroup.Group
	for from := 0; from < len(changes); from += part {
		parts.Go(func() error {
			changed, err := r.store.ChangeAside(ctx, queue, changes[from:min(from+part, len(changes))])
			r.intake.Rearm(changed)
			for _, result := range changed {
				if action == operation.BulkCancel && result.After != result.Before {
					r.intake.CountCancel(queue.Name, result.After)
				}
			}
			copy(results[from:], changed)
			return err
		})
	}
	return results, parts.Wait()
}

// work is one chunk of an operation.
type work struct {
	op     *operation.Operation
	vetoes []*operation.Operation

	ids         []string
	after, next string // the cursor before it and after it; next is "" at the end
	atLimit     bool   // it may change nothing, and only finds out whether it would
	overLimit   atomic.Bool
}

// choose finds the chunk's tasks.
func (r *Runner) choose(ctx context.Context, c *work) (err error) {
	op, size := c.op, int64(chunk)
	if op.MaxMatched != nil {
		c.atLimit = op.Changed >= *op.MaxMatched
		if !c.atLimit {
			size = min(size, *op.MaxMatched-op.Changed)
		}
	}
	filter := op.Selection()
	if op.Locked.Walked {
		c.after = op.Locked.Spans[0].After
	} else {
		// What a node changed just before it died has yet to be counted.
		c.after, filter.OrChangedBy = op.After, op.ID
	}
	c.ids, c.next, err = r.store.Match(ctx, op.Queue, filter, c.after, int(size))
	if op.Locked.Walked {
		last := op.Locked.Spans[0].Last
		c.ids = slices.DeleteFunc(c.ids, func(id string) bool { return id > last })
		if c.next >= last {
			c.next = ""
		}
	}
	return err
}

func (c *work) changes() []store.Change {
	changes := make([]store.Change, len(c.ids))
	for i, id := range c.ids {
		changes[i] = store.Change{ID: id, Apply: c.apply, Actor: c.op.Actor, Operation: c.op.ID}
	}
	return changes
}

func (c *work) apply(t *task.Task, by task.Cause) (bool, error) {
	wasCancelled := t.State == task.Cancelled
	changed, err := c.op.Apply(t, by)
	if changed && c.atLimit {
		c.overLimit.Store(true)
		return false, nil
	}
	vetoed := wasCancelled && slices.ContainsFunc(c.vetoes, func(later *operation.Operation) bool { return later.Cancels(t) })
	return changed && !vetoed, err
}

// advance counts the chunk's results and moves the cursor past it. It reports whether any task was locked.
func (c *work) advance(results []store.Changed) (metLock bool) {
	op := c.op
	var locked operation.Span
	for i, result := range results {
		switch {
		case task.ReasonOf(result.Err) == task.Overloaded, task.ReasonOf(result.Err) == task.StoreUnavailable: // a lock, or a shard that is down
			locked.Last, metLock = c.ids[i], true
		case result.Err != nil:
		case result.After != result.Before, !op.Locked.Walked && op.Touched(result.After):
			op.Changed++
		}
		if !metLock {
			c.after = c.ids[i]
		}
	}
	switch {
	case !op.Locked.Walked:
		op.After, op.Locked.Walked = c.next, c.next == ""
	case c.next == "":
		op.Locked.Spans = op.Locked.Spans[1:]
	default:
		op.Locked.Spans[0].After = c.next
	}
	if metLock {
		locked.After = c.after
		op.Locked.Add(locked)
	}
	return metLock
}
