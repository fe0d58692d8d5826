package retention

import (
	"cmp"
	"context"
	"slices"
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
	q := s.FromStretch(new(sqldb.Statement).Add("SELECT id, wake_at"), sqldb.Stretch{Queue: queue, State: state, After: after, Until: until}, "", sqldb.StatementRows)
	found, err := sqldb.Rows(ctx, s.Reports, q.String(), q.Args, func(h *task.Hint) []any { return []any{&h.ID, &h.At} })
	if err != nil {
		return after, false, err
	}
	next, full := task.Cursor{At: until.Add(-sqldb.SlowCommit)}, len(found) == sqldb.StatementRows
	if full {
		next = found[len(found)-1].Cursor()
	}
	ids := task.IDsOf(found)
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
	for queues := range slices.Chunk(deleted, sqldb.StatementRows) {
		found, failure := s.purgeQueues(ctx, queues)
		more, err = more || found, cmp.Or(err, failure)
	}
	if more {
		return true, err
	}
	_, operationsErr := s.Main.Exec(ctx, "DELETE FROM delayd_operations WHERE finished_at BETWEEN 1 AND "+s.NowSQL+" - ?", operation.Kept.Milliseconds())
	_, auditErr := s.Main.Exec(ctx, "DELETE FROM delayd_audit WHERE created_at < "+s.NowSQL+" - ?", audit.Kept.Milliseconds())
	return false, cmp.Or(err, operationsErr, auditErr, s.ForgetOutboxes(ctx))
}

// purgeQueues deletes one batch of deleted queues' schedules, and one of their tasks. It reports whether it deleted any.
func (s Deleter) purgeQueues(ctx context.Context, queues []task.QueueNum) (found bool, failure error) {
	inQueues := " WHERE queue_num IN (" + sqldb.ListOf(queues) + ") LIMIT ?"
	schedules, err := sqldb.Keys(ctx, s.Main, "SELECT queue_num, name FROM delayd_schedules"+inQueues, sqldb.StatementRows)
	if len(schedules) > 0 {
		q := new(sqldb.Statement).Add("DELETE FROM delayd_schedules").WhereKeys("name", schedules)
		_, err = s.Main.Exec(ctx, q.String(), q.Args...)
	}
	tasks, tasksErr := sqldb.Keys(ctx, s.Reports, "SELECT queue_num, id FROM "+s.ByID+inQueues, sqldb.StatementRows)
	found, failure = len(schedules) > 0 && err == nil, cmp.Or(err, tasksErr)
	for _, part := range tasks {
		n, err := s.DeleteTasks(ctx, part.Queue, part.IDs, "")
		found, failure = found || n > 0, cmp.Or(failure, err)
	}
	if len(schedules)+len(tasks) == 0 && failure == nil {
		// A queue's row outlives its tasks, in case a stalled node has yet to insert one.
		_, failure = s.Main.Exec(ctx, "DELETE FROM delayd_queues WHERE num IN ("+sqldb.ListOf(queues)+") AND updated_at < "+s.NowSQL+" - ?", time.Hour.Milliseconds())
	}
	return found, failure
}
