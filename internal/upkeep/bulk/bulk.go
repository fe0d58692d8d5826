// Package bulk changes every task that meets a filter. An operation is a row
// with a cursor, so any node can take it up where another left off.
package bulk

import (
	"context"
	"crypto/rand"
	"log/slog"
	"reflect"
	"strings"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/task"
)

// Runner starts operations, and runs one at a time.
type Runner struct {
	table
	intake  *intake.Intake
	log     *slog.Logger
	since   task.Millis
	started chan struct{}
}

// New returns a Runner that is yet to Run. It leaves alone the operations created before since.
func New(in *intake.Intake, since task.Millis, log *slog.Logger) *Runner {
	return &Runner{table: table{report.Reader{Store: in.Store}}, intake: in, log: log, since: since, started: make(chan struct{}, 1)}
}

// count raises op.Matched to the number of tasks that meet its filter.
func (r *Runner) count(ctx context.Context, op *operation.Operation) error {
	n, err := r.Count(ctx, op.Queue, op.Selection())
	op.Matched = max(op.Matched, n)
	if err == nil && op.MaxMatched != nil && n > *op.MaxMatched {
		return task.Refuse(task.TooManyMatched, "max_matched: is %d, and %d tasks meet the filter, so nothing was changed; narrow the filter, or raise it", *op.MaxMatched, n)
	}
	return err
}

// Start stores op. If its id is taken by the same request, it returns that operation, resumed if it was stopped.
func (r *Runner) Start(ctx context.Context, op operation.Operation) (*operation.Operation, error) {
	if op.ID == "" {
		op.ID = strings.ToLower(rand.Text())
	}
	stored, err := r.Operation(ctx, op.Queue, op.ID)
	if task.ReasonOf(err) == task.OperationNotFound {
		stored, err = r.create(ctx, op)
	}
	if err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(stored.Bulk, op.Bulk) {
		return nil, task.Refuse(task.OperationConflict, "operation_id: %q names an operation with another action, filter or duration; use a new id", op.ID)
	}
	if stored.Stopped {
		stored, err = r.ResumeOperation(ctx, op)
	}
	if err != nil {
		return nil, err
	}
	if stored.Stopped && stored.UndoneBy != "" {
		return nil, task.Refuse(task.WrongState, "operation_id: %q was undone by %q, and cannot be resumed; use a new id", op.ID, stored.UndoneBy)
	}
	select {
	case r.started <- struct{}{}:
	default:
	}
	return stored, nil
}

func (r *Runner) create(ctx context.Context, op operation.Operation) (*operation.Operation, error) {
	err := r.count(ctx, &op)
	if err == nil && op.Action == operation.BulkUndo {
		err = r.retire(ctx, op)
	}
	if err != nil {
		return nil, err
	}
	return r.CreateOperation(ctx, op)
}
