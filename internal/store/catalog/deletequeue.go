package catalog

import (
	"cmp"
	"context"
	"time"

	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// A queue must not be deleted as empty while a task is being accepted into it.
// So DeleteQueue first closes the queue, and waits closingWait for the inserts
// that had already looked it up. An insert that took longer than quickInsert
// cannot be sure that it was waited for, and looks the queue up again.
const (
	closingWait = 500 * time.Millisecond
	quickInsert = 400 * time.Millisecond
	// ClosingLasts is how long a queue stays closed if the node that closed it dies.
	ClosingLasts = 10 * time.Second
)

var errClosing = task.Refuse(task.Overloaded, "queue: a request to delete it is under way; try again")

// WhileOpen runs insert, and returns nil only if a DeleteQueue would see its tasks.
func (s *Catalog) WhileOpen(ctx context.Context, name string, insert func(Resolved) error) error {
	began := time.Now()
	q, err := s.Resolve(ctx, name)
	if err != nil {
		return err
	}
	if q.closingUntil >= q.Now {
		return errClosing
	}
	if err := insert(q); err != nil || time.Since(began) < quickInsert {
		return err
	}
	after, err := s.Resolve(ctx, name)
	if err == nil && (after.Num != q.Num || after.closingUntil >= after.Now) {
		return errClosing
	}
	return err
}

// DeleteQueue frees a queue's name and forgets its secrets. Purge removes its tasks later.
func (s *Catalog) DeleteQueue(ctx context.Context, name string, force bool) error {
	q, err := s.Resolve(ctx, name)
	if err != nil {
		return err
	}
	if force {
		_, err = s.Main.Exec(ctx, s.removeSQL(), q.Num)
		return err
	}
	return s.deleteIf(ctx, q, func(ctx context.Context) error { return s.checkEmpty(ctx, name, q.Num) })
}

// DeleteQueueOf is a forced DeleteQueue, which is refused if it would lose more than most unfinished and dead tasks.
func (s *Catalog) DeleteQueueOf(ctx context.Context, name string, most int64) error {
	q, err := s.Resolve(ctx, name)
	if err != nil {
		return err
	}
	return s.deleteIf(ctx, q, func(ctx context.Context) error {
		var n int64
		_, err := s.Reports.Row(ctx, "SELECT COUNT(*) FROM "+s.ByWake+" WHERE queue_num = ? AND state IN (?, ?, ?, ?)",
			[]any{q.Num, task.Scheduled, task.Retrying, task.Parked, task.Dead}, &n)
		if n > most {
			return task.Refuse(task.TooManyMatched, "max_tasks: is %d, and queue %q has %d unfinished or DEAD tasks, so nothing was deleted; look at them, or raise it", most, name, n)
		}
		return err
	})
}

func (s *Catalog) removeSQL() string {
	return "UPDATE delayd_queues SET name = NULL, settings = '{}', updated_at = " + s.NowSQL + " WHERE num = ?"
}

// deleteIf deletes a queue that passes a check both before it is closed and after.
func (s *Catalog) deleteIf(ctx context.Context, q Resolved, check func(context.Context) error) error {
	if err := check(ctx); err != nil {
		return err
	}

	until := q.Now.Add(ClosingLasts)
	closed, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET closing_until = ? WHERE num = ? AND closing_until < "+s.NowSQL, until, q.Num)
	if closed == 0 {
		return cmp.Or(err, errClosing)
	}
	// From here on a caller that gives up must not leave the queue closed.
	ctx = context.WithoutCancel(ctx)
	time.Sleep(closingWait)
	if err := check(ctx); err != nil {
		_, reopenErr := s.Main.Exec(ctx, "UPDATE delayd_queues SET closing_until = 0 WHERE num = ? AND closing_until = ?", q.Num, until)
		return cmp.Or(reopenErr, err)
	}
	removed, err := s.Main.Exec(ctx, s.removeSQL()+" AND closing_until = ? AND closing_until > "+s.NowSQL, q.Num, until)
	if err == nil && removed == 0 {
		return task.Refuse(task.Overloaded, "the store took too long to count the queue's tasks; try again, or set force=true with no max_tasks")
	}
	return err
}

func (s *Catalog) checkEmpty(ctx context.Context, name string, queue task.QueueNum) error {
	ids, err := sqldb.Column[string](ctx, s.Reports, "SELECT id FROM "+s.ByWake+" WHERE queue_num = ? AND state IN (?, ?, ?, ?) LIMIT 1",
		queue, task.Scheduled, task.Retrying, task.Parked, task.Dead)
	if len(ids) > 0 {
		return task.Refuse(task.QueueNotEmpty,
			"queue %q has unfinished or DEAD tasks, such as %q; cancel them, or set force=true to delete them too", name, ids[0])
	}
	return cmp.Or(err, s.checkNoSchedules(ctx, name, queue))
}

// checkNoSchedules refuses to take a queue for empty while a schedule of it is active, even if its next occurrence is cancelled.
func (s *Catalog) checkNoSchedules(ctx context.Context, queueName string, queue task.QueueNum) error {
	names, err := sqldb.Column[string](ctx, s.Reports, "SELECT name FROM "+s.SchedulesByName+" WHERE queue_num = ? AND state = ? LIMIT 1", queue, recurrence.Active)
	if len(names) > 0 {
		return task.Refuse(task.QueueNotEmpty,
			"queue %q has active schedules, such as %q; pause or delete them, or set force=true to delete them too", queueName, names[0])
	}
	return err
}
