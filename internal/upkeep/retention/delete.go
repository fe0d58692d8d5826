package retention

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/upkeep/audit"
)

// Deleter deletes, a batch at a time.
type Deleter struct {
	*store.Store
	// Deletable leaves out the tasks that their schedules would make again.
	Deletable func(ctx context.Context, queue task.QueueNum, ids []string) ([]string, error)
}

// DeleteFinished deletes one batch of the tasks that have been in a final state
// for longer than retention, from a cursor on. It returns where to go on from,
// and whether there may be more.
func (s Deleter) DeleteFinished(ctx context.Context, queue task.QueueNum, state task.State, retention time.Duration, after task.Cursor) (task.Cursor, bool, error) {
	// A task must be there to turn away a schedule, or to undo a replace, that a later cancel has overtaken in an outbox.
	relayed, err := s.RelayedUntil(ctx, queue)
	if err != nil {
		return after, false, err
	}
	until := min(s.Now(), relayed).Add(-retention)
	done := task.Cursor{At: until.Add(-sqldb.SlowCommit)}

	var ids []string
	next := after
	afterSQL, afterArgs := s.AfterSQL(after)
	q := new(sqldb.Statement).Add("SELECT id, wake_at FROM "+s.ByWake+" WHERE queue_num = ? AND state = ? AND ", queue, state)
	q.Add(afterSQL, afterArgs...).Add(" AND wake_at <= ? ORDER BY wake_at, id LIMIT ?", until, sqldb.StatementRows)
	err = s.Reports.Query(ctx, q.String(), q.Args, func(rows *sql.Rows) error {
		err := rows.Scan(&next.ID, &next.At)
		ids = append(ids, next.ID)
		return err
	})
	if err != nil {
		return after, false, err
	}
	full := len(ids) == sqldb.StatementRows
	if !full {
		next = done
	}
	if ids, err = s.Deletable(ctx, queue, ids); err != nil { // those are left to a later walk from the head
		return after, false, err
	}
	if len(ids) == 0 {
		return next, full, nil
	}
	// By primary key, to lock in the same order as every other write. The estimate
	// of the time chose the rows; the store's own clock has the last word.
	now, _, err := s.WriteGuards(ctx, queue)
	if err != nil {
		return after, false, err
	}
	deleted, err := s.DeleteTasks(ctx, queue, ids, " AND state = ? AND wake_at <= "+now+" - ?", state, retention.Milliseconds())
	if err != nil || deleted == 0 {
		return after, false, err // another node is at it
	}
	return next, full, nil
}

// Purge deletes one batch of what belongs to deleted queues, old bulk operations and
// audit events, and abandoned outboxes. It reports whether there may be more.
func (s Deleter) Purge(ctx context.Context) (more bool, err error) {
	deleted, err := sqldb.Column[task.QueueNum](ctx, s.Main, "SELECT num FROM delayd_queues WHERE name IS NULL")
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
	_, err = s.Main.Exec(ctx, "DELETE FROM delayd_operations WHERE finished_at BETWEEN 1 AND "+s.NowSQL+" - ?", operation.Kept.Milliseconds())
	return false, cmp.Or(failure, err, s.ForgetOutboxes(ctx), s.forgetAudit(ctx))
}

// purgeQueue deletes one batch of a deleted queue's schedules or tasks, and reports whether it had any.
func (s Deleter) purgeQueue(ctx context.Context, queue task.QueueNum) (found bool, err error) {
	found, err = s.purgeSchedules(ctx, queue)
	if found || err != nil {
		return found, err
	}
	ids, err := sqldb.Column[string](ctx, s.Reports, "SELECT id FROM "+s.ByID+" WHERE queue_num = ? LIMIT ?", queue, sqldb.StatementRows)
	if err != nil {
		return false, err
	}
	if len(ids) > 0 {
		_, err := s.DeleteTasks(ctx, queue, ids, "")
		return true, err
	}
	// The row outlives the tasks, in case a stalled node has yet to insert one.
	_, err = s.Main.Exec(ctx, "DELETE FROM delayd_queues WHERE num = ? AND updated_at < "+s.NowSQL+" - ?", queue, time.Hour.Milliseconds())
	return false, err
}

// purgeSchedules deletes one batch of a deleted queue's schedules, and reports whether it had any.
func (s Deleter) purgeSchedules(ctx context.Context, queue task.QueueNum) (found bool, err error) {
	names, err := sqldb.Column[string](ctx, s.Main, "SELECT name FROM delayd_schedules WHERE queue_num = ? LIMIT ?", queue, sqldb.StatementRows)
	if len(names) == 0 {
		return false, err
	}
	q := new(sqldb.Statement).Add("DELETE FROM delayd_schedules").WhereKeys("name", []sqldb.Part{{Queue: queue, IDs: names}})
	_, err = s.Main.Exec(ctx, q.String(), q.Args...)
	return true, err
}

func (s Deleter) forgetAudit(ctx context.Context) error {
	_, err := s.Main.Exec(ctx, "DELETE FROM delayd_audit WHERE created_at < "+s.NowSQL+" - ?", audit.Kept.Milliseconds())
	return err
}
