package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/task"
)

// Waiting returns up to limit unclaimed tasks, in due order, after a cursor and due by until.
func (s *Store) Waiting(ctx context.Context, queue task.QueueNum, after task.Cursor, until task.Millis, limit int) ([]task.Hint, error) {
	rows, err := s.due(ctx, queue, after, until, limit, "0")
	hints := make([]task.Hint, len(rows))
	for i, row := range rows {
		hints[i] = row.Hint
	}
	return hints, err
}

// Unattended is a due task that no node is working on.
type Unattended struct {
	task.Hint
	Expired bool // it is RUNNING, but its lease has run out
}

// Unattended is Waiting with the tasks whose leases have run out.
func (s *Store) Unattended(ctx context.Context, queue task.QueueNum, after task.Cursor, until task.Millis, limit int) ([]Unattended, error) {
	return s.due(ctx, queue, after, until, limit, s.now)
}

// due merges the two ranges of the wake index that hold unfinished tasks.
func (s *Store) due(ctx context.Context, queue task.QueueNum, after task.Cursor, until task.Millis, limit int, leaseEndsBy string) ([]Unattended, error) {
	var found []Unattended
	afterSQL, afterArgs := s.after(after)
	for _, state := range []task.State{task.Scheduled, task.Retrying} {
		q := new(statement).add("SELECT id, wake_at, lease_until > 0 FROM "+s.byWake+" WHERE queue_num = ? AND state = ? AND ", queue, state)
		q.add(afterSQL, afterArgs...).add(" AND wake_at <= ? AND lease_until <= "+leaseEndsBy+" ORDER BY wake_at, id LIMIT ?", until, limit)
		err := s.main.query(ctx, q.String(), q.args, func(rows *sql.Rows) error {
			row := Unattended{Hint: task.Hint{Queue: queue}}
			err := rows.Scan(&row.ID, (*int64)(&row.At), &row.Expired)
			found = append(found, row)
			return err
		})
		if err != nil {
			return nil, err
		}
		if len(found) >= limit {
			until = found[len(found)-1].At
		}
	}
	slices.SortFunc(found, func(a, b Unattended) int { return cmp.Or(cmp.Compare(a.At, b.At), strings.Compare(a.ID, b.ID)) })
	return found[:min(len(found), limit)], nil
}

// Head returns the earliest time, between two, at which an unfinished task
// was due, whether it is running or not. With none, it returns until+1.
func (s *Store) Head(ctx context.Context, queue task.QueueNum, from, until task.Millis) (task.Millis, error) {
	first := "(SELECT wake_at FROM " + s.byWake + " WHERE queue_num = ? AND state = ? AND wake_at BETWEEN ? AND ? ORDER BY wake_at LIMIT 1)"
	var scheduled, retrying task.Millis
	_, err := s.main.row(ctx, "SELECT COALESCE("+first+", ?), COALESCE("+first+", ?)",
		[]any{queue, task.Scheduled, from, until, until + 1, queue, task.Retrying, from, until, until + 1}, &scheduled, &retrying)
	return min(scheduled, retrying), err
}
