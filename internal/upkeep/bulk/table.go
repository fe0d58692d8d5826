package bulk

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// table is the operations' rows.
type table struct{ report.Reader }

// Lease is how long a bulk operation waits for a node that has gone silent.
const Lease = 10 * time.Second

// CreateOperation stores a bulk operation, unless its id is taken, and returns the one that has the id.
func (s table) CreateOperation(ctx context.Context, op operation.Operation) (*operation.Operation, error) {
	request, err := json.Marshal(op.Bulk)
	if err != nil {
		return nil, err
	}
	_, err = s.Main.Exec(ctx, "INSERT INTO delayd_operations (queue_num, id, request, actor, matched, max_matched, reversible, created_at) "+
		"VALUES (?, ?, ?, ?, ?, ?, ?, "+s.NowSQL+" + 1)"+s.KeepExisting("id"),
		op.Queue, op.ID, request, op.Actor, op.Matched, op.MaxMatched, op.Action.Reversible())
	if err != nil {
		return nil, err
	}
	return s.Operation(ctx, op.Queue, op.ID)
}

// Operation returns one bulk operation.
func (s table) Operation(ctx context.Context, queue task.QueueNum, id string) (*operation.Operation, error) {
	ops, err := s.operationsWhere(ctx, "queue_num = ? AND id = ?", queue, id)
	if err != nil {
		return nil, err
	}
	if len(ops) == 0 {
		return nil, task.Refuse(task.OperationNotFound, "id: this queue has no operation %q; finished ones are kept for %s", id, task.FormatDuration(operation.Kept))
	}
	return ops[0], nil
}

// Operations returns up to limit of some queues' operations, newest first, after one unless that is nil.
func (s table) Operations(ctx context.Context, queues []task.QueueNum, after *operation.Operation, limit int) ([]*operation.Operation, error) {
	q := new(sqldb.Statement).Add("queue_num IN (NULL")
	for _, queue := range queues {
		q.Add(", ?", queue)
	}
	q.Add(")")
	if after != nil {
		q.Add(" AND (created_at, queue_num, id) < (?, ?, ?)", after.CreatedAt, after.Queue, after.ID)
	}
	q.Add(" ORDER BY created_at DESC, queue_num DESC, id DESC LIMIT ?", limit)
	return s.operationsWhere(ctx, q.String(), q.Args...)
}

// ReversibleSince returns a queue's cancels and postpones that were created after a time.
func (s table) ReversibleSince(ctx context.Context, queue task.QueueNum, since task.Millis) ([]*operation.Operation, error) {
	return s.operationsWhere(ctx, "queue_num = ? AND created_at > ? AND reversible = 1", queue, since)
}

// StopOperation ends a bulk operation after the chunk that it is on.
func (s table) StopOperation(ctx context.Context, queue task.QueueNum, id string) error {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_operations SET stopped = 1, finished_at = "+s.NowSQL+" WHERE queue_num = ? AND id = ? AND finished_at = 0", queue, id)
	return err
}

// ResumeOperation lets a stopped operation go on from where it was, unless it has been undone. It takes its actor and limit from op.
func (s table) ResumeOperation(ctx context.Context, op operation.Operation) (*operation.Operation, error) {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_operations SET stopped = 0, finished_at = 0, actor = ?, max_matched = ? "+
		"WHERE queue_num = ? AND id = ? AND stopped = 1 AND undone_by IS NULL", op.Actor, op.MaxMatched, op.Queue, op.ID)
	if err != nil {
		return nil, err
	}
	return s.Operation(ctx, op.Queue, op.ID)
}

// MarkUndone keeps an operation that has ended from being resumed. It reports false if it has not ended.
func (s table) MarkUndone(ctx context.Context, op *operation.Operation, undo string) (bool, error) {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_operations SET undone_by = ? WHERE queue_num = ? AND id = ? AND finished_at > 0 AND claimed_until <= "+s.NowSQL,
		undo, op.Queue, op.ID)
	if err != nil {
		return false, err
	}
	stored, err := s.Operation(ctx, op.Queue, op.ID)
	return err == nil && stored.UndoneBy != "", err
}

// ClaimOperation takes the oldest unfinished operation, created since a time,
// that no node is running. It returns nil if there is none.
func (s table) ClaimOperation(ctx context.Context, since task.Millis) (*operation.Operation, error) {
	ops, err := s.operationsWhere(ctx, "finished_at = 0 AND claimed_until <= "+s.NowSQL+" AND created_at >= ? ORDER BY created_at LIMIT 1", since)
	if err != nil || len(ops) == 0 {
		return nil, err
	}
	op := ops[0]
	if goOn, err := s.SaveOperation(ctx, op, false); !goOn {
		return nil, err
	}
	return op, nil
}

// SaveOperation records progress and renews the claim. It reports whether the caller is to go on.
func (s table) SaveOperation(ctx context.Context, op *operation.Operation, done bool) (goOn bool, err error) {
	locked, err := json.Marshal(op.Locked)
	if err != nil {
		return false, err
	}
	nonce := sqldb.NewNonce()
	// A stopped operation still records its last chunk.
	n, err := s.Main.Exec(ctx, "UPDATE delayd_operations SET token = ?, changed = ?, after_id = ?, locked = ?, claimed_until = "+s.NowSQL+" + ?, "+
		"stopped = stopped AND NOT ?, finished_at = CASE WHEN ? THEN "+s.NowSQL+" ELSE finished_at END WHERE queue_num = ? AND id = ? AND token = ?",
		nonce, op.Changed, op.After, locked, Lease.Milliseconds(), done, done, op.Queue, op.ID, op.Nonce)
	if err != nil || n == 0 {
		return false, err
	}
	op.Nonce = nonce
	stored, err := s.Operation(ctx, op.Queue, op.ID)
	if err != nil {
		return false, err
	}
	if stored.FinishedAt != 0 {
		return false, s.ReleaseOperation(ctx, op, 0)
	}
	op.MaxMatched = stored.MaxMatched // it may have been stopped and resumed
	return true, nil
}

// CountTouched returns how many tasks in a span have an operation in their history.
func (s table) CountTouched(ctx context.Context, op *operation.Operation, span operation.Span) (int64, error) {
	return s.CountBetween(ctx, op.Queue, task.Filter{IDPrefix: op.Filter.IDPrefix, ChangedBy: op.ID}, span.After, span.Last)
}

// ReleaseOperation gives up a claim. Any node may take the operation after a rest.
func (s table) ReleaseOperation(ctx context.Context, op *operation.Operation, rest time.Duration) error {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_operations SET claimed_until = "+s.NowSQL+" + ? WHERE queue_num = ? AND id = ? AND token = ?",
		rest.Milliseconds(), op.Queue, op.ID, op.Nonce)
	return err
}

func (s table) operationsWhere(ctx context.Context, condition string, args ...any) (ops []*operation.Operation, err error) {
	query := "SELECT queue_num, id, request, actor, matched, changed, max_matched, after_id, COALESCE(locked, '{}'), token, claimed_until > " + s.NowSQL +
		", stopped, reversible, COALESCE(undone_by, ''), created_at, finished_at FROM delayd_operations WHERE " + condition
	err = s.Main.Query(ctx, query, args, func(rows *sql.Rows) error {
		var op operation.Operation
		var request, locked []byte
		err := rows.Scan(&op.Queue, &op.ID, &request, &op.Actor, &op.Matched, &op.Changed, &op.MaxMatched, &op.After, &locked, &op.Nonce, &op.Claimed,
			&op.Stopped, &op.Reversible, &op.UndoneBy, &op.CreatedAt, &op.FinishedAt)
		if err != nil {
			return err
		}
		ops = append(ops, &op)
		return errors.Join(json.Unmarshal(request, &op.Bulk), json.Unmarshal(locked, &op.Locked))
	})
	return ops, err
}
