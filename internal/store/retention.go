package store

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const (
	// keepOperations is how long a finished bulk operation's id stays taken.
	keepOperations = 30 * task.Day
	// FinishLag is how long after its stamp a finish is expected to have committed.
	FinishLag = 30 * time.Second
)

// DeleteFinished deletes one batch of the tasks that have been in a final state
// for longer than retention, from a cursor on. It returns where to go on from,
// and whether there may be more.
func (s *Store) DeleteFinished(ctx context.Context, queue task.QueueNum, state task.State, retention time.Duration, after task.Cursor) (task.Cursor, bool, error) {
	// A task must be there to turn away a schedule, or to undo a replace, that a later cancel has overtaken in an outbox.
	relayed, err := s.relayedUntil(ctx, queue)
	if err != nil {
		return after, false, err
	}
	until := min(s.Now(), relayed).Add(-retention)
	done := task.Cursor{At: until.Add(-FinishLag)}

	var ids []string
	next := after
	afterSQL, afterArgs := s.after(after)
	q := new(statement).add("SELECT id, wake_at FROM "+s.byWake+" WHERE queue_num = ? AND state = ? AND ", queue, state)
	q.add(afterSQL, afterArgs...).add(" AND wake_at <= ? ORDER BY wake_at, id LIMIT ?", until, statementRows)
	err = s.reports.query(ctx, q.String(), q.args, func(rows *sql.Rows) error {
		err := rows.Scan(&next.ID, &next.At)
		ids = append(ids, next.ID)
		return err
	})
	if err != nil {
		return after, false, err
	}
	full := len(ids) == statementRows
	if !full {
		next = done
	}
	if ids, err = s.withoutNeededOccurrences(ctx, queue, ids); err != nil { // those are left to a later walk from the head
		return after, false, err
	}
	if len(ids) == 0 {
		return next, full, nil
	}
	// By primary key, to lock in the same order as every other write. The estimate
	// of the time chose the rows; the store's own clock has the last word.
	now, _, err := s.writeGuards(ctx, queue)
	if err != nil {
		return after, false, err
	}
	deleted, err := s.deleteTasks(ctx, queue, ids, " AND state = ? AND wake_at <= "+now+" - ?", state, retention.Milliseconds())
	if err != nil || deleted == 0 {
		return after, false, err // another node is at it
	}
	return next, full, nil
}

// deleteTasks deletes those of the tasks that meet a condition and are not locked.
func (s *Store) deleteTasks(ctx context.Context, queue task.QueueNum, ids []string, condition string, args ...any) (int, error) {
	ids, err := s.unlocked(ctx, queue, ids)
	if len(ids) == 0 {
		return 0, err
	}
	return s.writeTasks(ctx, new(statement).add(s.deleteByID).whereIDs(queue, ids).add(condition, args...), queue)
}

// Purge deletes one batch of what belongs to deleted queues, old bulk operations and
// audit events, and abandoned outboxes. It reports whether there may be more.
func (s *Store) Purge(ctx context.Context) (more bool, err error) {
	deleted, err := column[task.QueueNum](ctx, s.main, "SELECT num FROM delayd_queues WHERE name IS NULL")
	if err != nil {
		return false, err
	}
	var failure error
	for _, queue := range deleted {
		found, err := s.purgeQueue(ctx, queue)
		if found && err == nil {
			return true, failure
		}
		failure = cmp.Or(failure, err)
	}
	_, err = s.main.exec(ctx, "DELETE FROM delayd_operations WHERE finished_at BETWEEN 1 AND "+s.now+" - ?", keepOperations.Milliseconds())
	return false, cmp.Or(failure, err, s.forgetOutboxes(ctx), s.forgetAudit(ctx))
}

// purgeQueue deletes one batch of a deleted queue's schedules or tasks, and reports whether it had any.
func (s *Store) purgeQueue(ctx context.Context, queue task.QueueNum) (found bool, err error) {
	found, err = s.purgeSchedules(ctx, queue)
	if found || err != nil {
		return found, err
	}
	ids, err := column[string](ctx, s.reports, "SELECT id FROM "+s.byID+" WHERE queue_num = ? LIMIT ?", queue, statementRows)
	if err != nil {
		return false, err
	}
	if len(ids) > 0 {
		_, err := s.deleteTasks(ctx, queue, ids, "")
		return true, err
	}
	// The row outlives the tasks, in case a stalled node has yet to insert one.
	_, err = s.main.exec(ctx, "DELETE FROM delayd_queues WHERE num = ? AND updated_at < "+s.now+" - ?", queue, time.Hour.Milliseconds())
	return false, err
}
