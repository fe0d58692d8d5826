package dispatch

import (
	"context"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// expiryPages bounds what is looked at in one second, for each state.
const expiryPages = 10

// expiryLoop ends the tasks that pass the queue's expire_after while they wait:
// paused, held, snoozing or with no worker. It may take its time, since a claim checks too.
func (c *courier) expiryLoop(ctx context.Context) {
	var after [len(waitingStates)]task.Cursor
	for task.Sleep(ctx, sweepEvery) {
		q := c.queue.Load()
		if q.ExpireAfter == 0 {
			continue
		}
		for i, state := range waitingStates {
			if err := c.expireSome(ctx, q, state, &after[i]); err != nil {
				c.warn(ctx, "expiring tasks", err)
			}
		}
	}
}

// expireSome walks on through a state's tasks, round and round.
func (c *courier) expireSome(ctx context.Context, q *queue.Queue, state task.State, after *task.Cursor) error {
	for range expiryPages {
		dueBy := c.Store.Now().Add(-q.ExpireAfter)
		until := task.Forever // a retry may wait for any time
		if state == task.Scheduled {
			until = dueBy
		}
		rows, err := c.index.waiting(ctx, state, *after, until, sweepBatch)
		if err != nil {
			return err
		}
		var changes []store.Change
		for _, row := range rows {
			if row.DueAt <= dueBy {
				changes = append(changes, store.Change{ID: row.ID, Apply: func(t *task.Task, by task.Cause) (bool, error) {
					return t.State.Waiting() && t.ExpireAfter(q.ExpireAfter, by.At), nil
				}})
			}
		}
		if _, err := c.endAside(ctx, q, changes, task.Expired); err != nil {
			return err
		}
		if len(rows) < sweepBatch {
			*after = task.Cursor{}
			return nil
		}
		*after = rows[len(rows)-1].Cursor()
	}
	return nil
}

// dropExpired ends the claimed tasks that are past the queue's expire_after, unsent, and returns the rest.
func (c *courier) dropExpired(q *queue.Queue, jobs []job) []job {
	if q.ExpireAfter == 0 {
		return jobs
	}
	var live []job
	for _, j := range jobs {
		next := *j.task
		if next.ExpireAfter(q.ExpireAfter, j.task.StartedAt) {
			c.end(j, &next, task.Expired)
		} else {
			live = append(live, j)
		}
	}
	return live
}
