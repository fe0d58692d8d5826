package dispatch

import (
	"cmp"
	"context"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// expire ends the tasks that pass the queue's expire_after while they wait:
// paused, held, snoozing or with no worker. It may take its time, since a claim checks too.
func (c *courier) expire(ctx context.Context) (err error) {
	if q := c.queue.Load(); q.ExpireAfter > 0 {
		for i, state := range task.UnfinishedStates {
			err = cmp.Or(err, c.expireSome(ctx, q, state, &c.expired[i]))
		}
	}
	return err
}

// expireSome walks on through a state's tasks, round and round.
func (c *courier) expireSome(ctx context.Context, q *queue.Queue, state task.State, after *task.Cursor) error {
	dueBy := c.Store.Now().Add(-q.ExpireAfter)
	until := task.Forever // a retry may wait for any time
	if state == task.Scheduled {
		until = dueBy
	}
	return c.index.walk(ctx, state, after, until, walkPages, func(rows []store.Due) error {
		var changes []store.Change
		for _, row := range rows {
			if row.DueAt <= dueBy {
				changes = append(changes, store.Change{Queue: c.num, ID: row.ID, Apply: func(t *task.Task, by task.Cause) (bool, error) {
					return t.State.Waiting() && t.ExpireAfter(q.ExpireAfter, by.At), nil
				}})
			}
		}
		_, err := c.endAside(ctx, q, changes, task.Expired)
		return err
	})
}

// dropExpired ends the claimed tasks that are past the queue's expire_after, unsent, and returns the rest.
func (c *courier) dropExpired(q *queue.Queue, jobs []job) []job {
	if q.ExpireAfter == 0 {
		return jobs
	}
	var live []job
	var ends []store.Change
	for _, j := range jobs {
		if !new(*j.task).ExpireAfter(q.ExpireAfter, j.task.StartedAt) {
			live = append(live, j)
			continue
		}
		ends = append(ends, c.end(j, task.Expired, func(t *task.Task) {
			if now := t.StartedAt; !t.ExpireAfter(q.ExpireAfter, now) { // its deadline has just been moved
				t.Conclude(task.Report{Result: task.Released}, q.Retry, now)
			}
		}))
	}
	c.record(ends)
	return live
}
