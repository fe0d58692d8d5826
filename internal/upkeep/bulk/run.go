package bulk

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store"
)

const (
	// A chunk is written in parts, side by side, so that one is at work while another waits for the disk.
	chunk, part = 2000, 1000
	pollEvery   = time.Second
)

// Run works on operations until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	for ctx.Err() == nil {
		op, err := r.ClaimOperation(ctx, r.since)
		if op != nil {
			err = r.run(ctx, op)
			if err == nil {
				continue
			}
		}
		loop.Warn(ctx, r.log, r, "a bulk operation was interrupted; it will be taken up again", err)
		select {
		case <-ctx.Done():
		case <-r.started:
		case <-time.After(pollEvery):
		}
	}
}

func (r *Runner) run(ctx context.Context, op *operation.Operation) error {
	q, err := r.NumberedQueue(ctx, op.Queue)
	if err != nil {
		return err
	}
	if q == nil {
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
	if err := r.StopOperation(ctx, op.Queue, op.ID); err != nil {
		return err
	}
	return r.ReleaseOperation(ctx, op, 0)
}

// step does one chunk, and reports whether to go on. It walks through the queue
// first, and then comes back to the tasks that were locked, for as long as they are.
func (r *Runner) step(ctx context.Context, queue *queue.Queue, op *operation.Operation) (goOn bool, err error) {
	c := work{op: op, again: op.Locked.Uncounted != nil}
	if op.Action == operation.BulkUndo {
		// A bulk cancel leaves no event on a task that is cancelled already, so an undo must ask the later ones.
		if c.vetoes, err = r.ReversibleSince(ctx, op.Queue, op.Undoes.At); err != nil {
			return false, err
		}
	}
	if err := r.choose(ctx, &c); err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx) // a shutdown waits for the writes, so that their count is kept
	claimed := time.Now()
	if goOn, err := r.SaveOperation(ctx, op, false); !goOn {
		return false, err
	}
	// A node that has stalled past its claim must change nothing: the operation may have been stopped and undone since.
	within, cancel := context.WithDeadline(ctx, claimed.Add(Lease-pollEvery))
	defer cancel()
	results, err := r.write(within, queue, op.Action, c.changes())
	if err := cmp.Or(err, within.Err()); err != nil {
		return false, err
	}
	if c.overLimit.Load() {
		r.log.Warn("a bulk operation was stopped at its max_matched", "queue", queue.Name, "operation", op.ID, "changed", op.Changed)
		return false, r.stop(ctx, op)
	}

	if err := r.tally(ctx, &c, results); err != nil {
		return false, err
	}
	metLock := c.advance(results)
	done := op.Locked.Walked && len(op.Locked.Spans) == 0
	goOn, err = r.SaveOperation(ctx, op, done)
	if done && err == nil {
		r.log.Info("a bulk operation is done", "queue", queue.Name, "operation", op.ID, "changed", op.Changed)
	}
	if goOn && metLock && op.Locked.Walked {
		return false, r.ReleaseOperation(ctx, op, pollEvery) // others have the runner meanwhile
	}
	return goOn, err
}

// write returns a result for each change, unless it fails.
func (r *Runner) write(ctx context.Context, queue *queue.Queue, action operation.Action, changes []store.Change) ([]store.Changed, error) {
	results := make([]store.Changed, len(changes))
	var parts errgroup.Group
	for from := 0; from < len(changes); from += part {
		parts.Go(func() error {
			changed, err := r.ChangeAside(ctx, changes[from:min(from+part, len(changes))])
			r.intake.Rearm(changed)
			for _, result := range changed {
				if action == operation.BulkCancel && result.Wrote() {
					r.intake.CountCancel(queue.Name, result.After)
				}
			}
			copy(results[from:], changed)
			return err
		})
	}
	return results, parts.Wait()
}
