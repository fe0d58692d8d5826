package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// keepOperations is how long a finished bulk operation's id stays taken.
const keepOperations = 30 * task.Day

// DeleteFinished deletes one batch of the tasks that have been in a final state
// for longer than retention, from a cursor on. It returns where to go on from,
// and whether there may be more.
func (s *Store) DeleteFinished(ctx context.Context, queue task.QueueNum, state task.State, retention time.Duration, after task.Cursor) (task.Cursor, bool, error) {
	var ids []string
	next := after
	afterSQL, afterArgs := s.after(after)
	q := new(statement).add("SELECT id, wake_at FROM "+s.byWake+" WHERE queue_num = ? AND state = ? AND ", queue, state)
	q.add(afterSQL, afterArgs...).add(" AND wake_at <= ? ORDER BY wake_at, id LIMIT ?", s.Now().Add(-retention), statementRows)
	err := s.reports.query(ctx, q.String(), q.args, func(rows *sql.Rows) error {
		err := rows.Scan(&next.ID, &next.At)
		ids = append(ids, next.ID)
		return err
	})
	if err != nil || len(ids) == 0 {
		return after, false, err
	}
	// By primary key, to lock in the same order as every other write. The estimate
	// of the time chose the rows; the store's own clock has the last word.
	q = new(statement).add(s.deleteByID).whereIDs(queue, ids).add(" AND state = ? AND wake_at <= "+s.now+" - ?", state, retention.Milliseconds())
	deleted, err := s.main.exec(ctx, q.String(), q.args...)
	if err != nil || deleted == 0 {
		return after, false, err // another node is at it
	}
	return next, len(ids) == statementRows, nil
}

// Purge deletes one batch of what belongs to deleted queues, and old bulk
// operations. It reports whether there may be more.
func (s *Store) Purge(ctx context.Context) (more bool, err error) {
	deleted, err := column[task.QueueNum](ctx, s.main, "SELECT num FROM delayd_queues WHERE name IS NULL")
	if err != nil {
		return false, err
	}
	for _, queue := range deleted {
		ids, err := column[string](ctx, s.reports, "SELECT id FROM "+s.byID+" WHERE queue_num = ? LIMIT ?", queue, statementRows)
		if err != nil {
			return false, err
		}
		if len(ids) > 0 {
			q := new(statement).add(s.deleteByID).whereIDs(queue, ids)
			_, err := s.main.exec(ctx, q.String(), q.args...)
			return true, err
		}
		// The row outlives the tasks, in case a stalled node has yet to insert one.
		_, err = s.main.exec(ctx, "DELETE FROM delayd_queues WHERE num = ? AND updated_at < "+s.now+" - ?", queue, time.Hour.Milliseconds())
		if err != nil {
			return false, err
		}
	}
	_, err = s.main.exec(ctx, "DELETE FROM delayd_operations WHERE finished_at BETWEEN 1 AND "+s.now+" - ?", keepOperations.Milliseconds())
	return false, err
}
