package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/task"
)

// operationLease is how long a bulk operation waits for a node that has gone silent.
const operationLease = 10 * time.Second

// CreateOperation stores a bulk operation, unless its id is taken, and returns the one that has the id.
func (s *Store) CreateOperation(ctx context.Context, op operation.Operation) (*operation.Operation, error) {
	request, err := json.Marshal(op.Bulk)
	if err != nil {
		return nil, err
	}
	_, err = s.main.exec(ctx, "INSERT INTO delayd_operations (queue_num, id, request, actor, matched, created_at) VALUES (?, ?, ?, ?, ?, "+s.now+" + 1)"+
		s.keepExisting("id"), op.Queue, op.ID, request, op.Actor, op.Matched)
	if err != nil {
		return nil, err
	}
	return s.Operation(ctx, op.Queue, op.ID)
}

// Operation returns one bulk operation.
func (s *Store) Operation(ctx context.Context, queue task.QueueNum, id string) (*operation.Operation, error) {
	ops, err := s.operationsWhere(ctx, "queue_num = ? AND id = ?", queue, id)
	if err != nil {
		return nil, err
	}
	if len(ops) == 0 {
		return nil, task.Refuse(task.OperationNotFound, "id: this queue has no operation %q; finished ones are kept for %s", id, task.FormatDuration(keepOperations))
	}
	return ops[0], nil
}

// StopOperation ends a bulk operation after the chunk that it is on.
func (s *Store) StopOperation(ctx context.Context, queue task.QueueNum, id string) error {
	_, err := s.main.exec(ctx, "UPDATE delayd_operations SET stopped = 1, finished_at = "+s.now+" WHERE queue_num = ? AND id = ? AND finished_at = 0", queue, id)
	return err
}

// ResumeOperation lets a stopped operation go on from where it was, in the name of actor.
func (s *Store) ResumeOperation(ctx context.Context, queue task.QueueNum, id, actor string) (*operation.Operation, error) {
	_, err := s.main.exec(ctx, "UPDATE delayd_operations SET stopped = 0, finished_at = 0, actor = ? WHERE queue_num = ? AND id = ? AND stopped = 1",
		actor, queue, id)
	if err != nil {
		return nil, err
	}
	return s.Operation(ctx, queue, id)
}

// ClaimOperation takes the oldest unfinished operation, created since a time,
// that no node is running. It returns nil if there is none.
func (s *Store) ClaimOperation(ctx context.Context, since task.Millis) (*operation.Operation, error) {
	ops, err := s.operationsWhere(ctx, "finished_at = 0 AND lease_until <= "+s.now+" AND created_at >= ? ORDER BY created_at LIMIT 1", since)
	if err != nil || len(ops) == 0 {
		return nil, err
	}
	op := ops[0]
	if goOn, err := s.SaveOperation(ctx, op, false); !goOn {
		return nil, err
	}
	return op, nil
}

// SaveOperation records progress and renews the lease. It reports whether the caller is to go on.
func (s *Store) SaveOperation(ctx context.Context, op *operation.Operation, done bool) (goOn bool, err error) {
	token := newToken()
	// A stopped operation still records its last chunk.
	n, err := s.main.exec(ctx, "UPDATE delayd_operations SET token = ?, changed = ?, after_id = ?, lease_until = "+s.now+" + ?, "+
		"stopped = stopped AND NOT ?, finished_at = CASE WHEN ? THEN "+s.now+" ELSE finished_at END WHERE queue_num = ? AND id = ? AND token = ?",
		token, op.Changed, op.After, operationLease.Milliseconds(), done, done, op.Queue, op.ID, op.Token)
	if err != nil || n == 0 {
		return false, err
	}
	op.Token = token
	stored, err := s.Operation(ctx, op.Queue, op.ID)
	return err == nil && stored.FinishedAt == 0, err
}

func (s *Store) operationsWhere(ctx context.Context, condition string, args ...any) (ops []*operation.Operation, err error) {
	query := "SELECT queue_num, id, request, actor, matched, changed, after_id, token, stopped, created_at, finished_at FROM delayd_operations WHERE " + condition
	err = s.main.query(ctx, query, args, func(rows *sql.Rows) error {
		var op operation.Operation
		var request sql.RawBytes
		err := rows.Scan(&op.Queue, &op.ID, &request, &op.Actor, &op.Matched, &op.Changed, &op.After, &op.Token, &op.Stopped, &op.CreatedAt, &op.FinishedAt)
		if err != nil {
			return err
		}
		ops = append(ops, &op)
		return json.Unmarshal(request, &op.Bulk)
	})
	return ops, err
}
