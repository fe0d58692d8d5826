package dispatch

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const retainEvery = 5 * time.Second

// retain deletes finished tasks after their retention, and what deleted queues leave behind.
// One loop serves every queue, so that deleting never takes more than one connection.
func (d *Dispatcher) retain(ctx context.Context) {
	cursors := map[retained]task.Cursor{}
	for wait, lastFull := retainEvery, time.Now(); sleep(ctx, wait); {
		if time.Since(lastFull) > 10*fullSweepEvery {
			clear(cursors)
			lastFull = time.Now()
		}
		began := time.Now()
		more, err := d.retainPass(ctx, cursors)
		if err != nil && ctx.Err() == nil && d.Store.Err() == nil {
			d.Log.Warn("deleting old tasks failed", "error", err)
		}
		if wait = retainEvery; more {
			wait = time.Since(began) // leave the store at least half of its time
		}
	}
}

type retained struct {
	queue task.QueueNum
	state task.State
}

// retainPass deletes one batch of each kind, and reports whether any has more.
func (d *Dispatcher) retainPass(ctx context.Context, cursors map[retained]task.Cursor) (more bool, err error) {
	queues, err := d.Store.Queues(ctx)
	if err != nil {
		return false, err
	}
	for _, q := range queues {
		for _, state := range []task.State{task.Succeeded, task.Cancelled} {
			key := retained{q.Num, state}
			next, full, err := d.Store.DeleteFinished(ctx, q.Num, state, q.Retention, cursors[key])
			if err != nil {
				return false, err
			}
			if more = more || full; !full && next != cursors[key] {
				// A finish is stamped a little before it commits, so it may land behind the cursor.
				next = task.Cursor{At: next.At.Add(-slowWrite)}
			}
			cursors[key] = next
		}
	}
	purging, err := d.Store.Purge(ctx)
	return more || purging, err
}
