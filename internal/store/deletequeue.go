package store

import (
	"cmp"
	"context"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// A queue must not be deleted as empty while a task is being accepted into it.
// So DeleteQueue first closes the queue, and waits closingWait for the inserts
// that had already looked it up. An insert that took longer than quickInsert
// cannot be sure that it was waited for, and looks the queue up again.
const (
	closingWait = 500 * time.Millisecond
	quickInsert = 400 * time.Millisecond
	// closingLasts is how long a queue stays closed if the node that closed it dies.
	closingLasts = 10 * time.Second
)

var errClosing = task.Refuse(task.Overloaded, "queue: a request to delete it is under way; try again")

// whileOpen runs insert, and returns nil only if a DeleteQueue would see its tasks.
func (s *Store) whileOpen(ctx context.Context, name string, insert func(resolved) error) error {
	began := time.Now()
	q, err := s.resolve(ctx, name)
	if err != nil {
		return err
	}
	if q.closingUntil >= q.now {
		return errClosing
	}
	if err := insert(q); err != nil || time.Since(began) < quickInsert {
		return err
	}
	after, err := s.resolve(ctx, name)
	if err == nil && (after.num != q.num || after.closingUntil >= after.now) {
		return errClosing
	}
	return err
}

// DeleteQueue frees a queue's name and forgets its secrets. Purge removes its tasks later.
func (s *Store) DeleteQueue(ctx context.Context, name string, force bool) error {
	q, err := s.resolve(ctx, name)
	if err != nil {
		return err
	}
	remove := "UPDATE delayd_queues SET name = NULL, settings = '{}', updated_at = " + s.now + " WHERE num = ?"
	if force {
		_, err = s.main.exec(ctx, remove, q.num)
		return err
	}
	if err := s.checkEmpty(ctx, name, q.num); err != nil {
		return err
	}

	until := q.now.Add(closingLasts)
	closed, err := s.main.exec(ctx, "UPDATE delayd_queues SET closing_until = ? WHERE num = ? AND closing_until < "+s.now, until, q.num)
	if closed == 0 {
		return cmp.Or(err, errClosing)
	}
	// From here on a caller that gives up must not leave the queue closed.
	ctx = context.WithoutCancel(ctx)
	time.Sleep(closingWait)
	if err := s.checkEmpty(ctx, name, q.num); err != nil {
		_, reopenErr := s.main.exec(ctx, "UPDATE delayd_queues SET closing_until = 0 WHERE num = ? AND closing_until = ?", q.num, until)
		return cmp.Or(reopenErr, err)
	}
	removed, err := s.main.exec(ctx, remove+" AND closing_until = ? AND closing_until > "+s.now, q.num, until)
	if err == nil && removed == 0 {
		return task.Refuse(task.Overloaded, "the store took too long to show that the queue is empty; try again, or set force=true")
	}
	return err
}

func (s *Store) checkEmpty(ctx context.Context, name string, queue task.QueueNum) error {
	ids, err := column[string](ctx, s.reports, "SELECT id FROM "+s.byWake+" WHERE queue_num = ? AND state IN (?, ?, ?, ?) LIMIT 1",
		queue, task.Scheduled, task.Retrying, Parked, task.Dead)
	if len(ids) > 0 {
		return task.Refuse(task.QueueNotEmpty,
			"queue %q has unfinished or DEAD tasks, such as %q; cancel them, or set force=true to delete them too", name, ids[0])
	}
	return cmp.Or(err, s.checkNoSchedules(ctx, name, queue))
}
