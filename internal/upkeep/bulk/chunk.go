package bulk

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// work is one chunk of an operation.
type work struct {
	op     *operation.Operation
	vetoes []*operation.Operation
	again  bool // an earlier try was cut short

	ids         []string
	after, next string // the cursor before it and after it; next is "" at the end
	atLimit     bool   // it may change nothing, and only finds out whether it would
	overLimit   atomic.Bool
}

// choose finds the chunk's tasks, and notes in the operation what recount would need.
func (r *Runner) choose(ctx context.Context, c *work) (err error) {
	op, size := c.op, int64(chunk)
	if c.again { // or max_matched would be spent twice
		if err := r.recount(ctx, op); err != nil {
			return err
		}
	}
	if op.MaxMatched != nil {
		c.atLimit = op.Changed >= *op.MaxMatched
		if !c.atLimit {
			size = min(size, *op.MaxMatched-op.Changed)
		}
	}
	c.after = op.After
	if op.Locked.Walked {
		c.after = op.Locked.Spans[0].After
	}
	c.ids, c.next, err = r.Match(ctx, op.Queue, op.Selection(), c.after, int(size))
	if op.Locked.Walked {
		last := op.Locked.Spans[0].Last
		c.ids = slices.DeleteFunc(c.ids, func(id string) bool { return id > last })
		if c.next >= last {
			c.next = ""
		}
	}
	if err != nil || len(c.ids) == 0 {
		return err
	}
	if !c.again {
		op.Locked.Uncounted = &operation.Chunk{Span: operation.Span{After: c.after, Last: c.after}}
	}
	uncounted := op.Locked.Uncounted
	added := operation.Span{After: uncounted.Last, Last: max(uncounted.Last, c.ids[len(c.ids)-1])}
	touched, err := r.CountTouched(ctx, op, added)
	uncounted.Last, uncounted.Touched = added.Last, uncounted.Touched+touched
	return err
}

// recount asks the store what has been changed in the uncounted chunk since the last time.
func (r *Runner) recount(ctx context.Context, op *operation.Operation) error {
	uncounted := op.Locked.Uncounted
	touched, err := r.CountTouched(ctx, op, uncounted.Span)
	op.Changed, uncounted.Touched = op.Changed+max(touched-uncounted.Touched, 0), touched
	return err
}

// tally counts what a chunk has changed.
func (r *Runner) tally(ctx context.Context, c *work, results []store.Changed) (err error) {
	for _, result := range results {
		if result.Wrote() {
			c.op.Changed++
			c.op.Locked.Uncounted.Touched++
		}
	}
	if c.again { // a write of the earlier try may have committed only now
		err = r.recount(ctx, c.op)
	}
	c.op.Locked.Uncounted = nil
	return err
}

func (c *work) changes() []store.Change {
	changes := make([]store.Change, len(c.ids))
	for i, id := range c.ids {
		changes[i] = store.Change{Queue: c.op.Queue, ID: id, Apply: c.apply, Actor: c.op.Actor, Operation: c.op.ID}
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

// advance moves the cursor past the chunk. It reports whether any task was locked.
func (c *work) advance(results []store.Changed) (metLock bool) {
	op := c.op
	var locked operation.Span
	for i, result := range results {
		if task.IsPassing(result.Err) {
			locked.Last, metLock = c.ids[i], true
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
