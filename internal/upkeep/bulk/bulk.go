// Package bulk changes every task that meets a filter. An operation is a row
// with a cursor, so any node can take it up where another left off.
package bulk

import (
	"context"
	"crypto/rand"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	chunk      = 1000
	sampleSize = 10
	pollEvery  = time.Second
)

// Runner starts operations, and runs one at a time.
type Runner struct {
	store   *store.Store
	intake  *intake.Intake
	log     *slog.Logger
	since   task.Millis
	started chan struct{}
}

// New returns a Runner that is yet to Run. It leaves alone the operations created before since.
func New(in *intake.Intake, since task.Millis, log *slog.Logger) *Runner {
	return &Runner{store: in.Store, intake: in, log: log, since: since, started: make(chan struct{}, 1)}
}

// Preview counts the tasks that op would change into op.Matched, and returns a sample.
func (r *Runner) Preview(ctx context.Context, op *operation.Operation) (sample []*task.Task, err error) {
	if op.Matched, err = r.store.Count(ctx, op.Queue, op.Selection()); err != nil || op.Matched == 0 {
		return nil, err
	}
	return r.store.List(ctx, op.Queue, op.Selection(), "", sampleSize)
}

// Start stores op. If its id is taken by the same request, it returns that operation, resumed if it was stopped.
func (r *Runner) Start(ctx context.Context, op operation.Operation) (*operation.Operation, error) {
	if op.ID == "" {
		op.ID = strings.ToLower(rand.Text())
	}
	stored, err := r.store.Operation(ctx, op.Queue, op.ID)
	if task.ReasonOf(err) == task.OperationNotFound {
		if op.Matched, err = r.store.Count(ctx, op.Queue, op.Selection()); err == nil {
			stored, err = r.store.CreateOperation(ctx, op)
		}
	}
	if err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(stored.Bulk, op.Bulk) {
		return nil, task.Refuse(task.OperationConflict, "operation_id: %q names an operation with another action, filter or duration; use a new id", op.ID)
	}
	if stored.Stopped {
		if stored, err = r.store.ResumeOperation(ctx, op.Queue, op.ID, op.Actor); err != nil {
			return nil, err
		}
	}
	select {
	case r.started <- struct{}{}:
	default:
	}
	return stored, nil
}

// Run works on operations until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	for ctx.Err() == nil {
		op, err := r.store.ClaimOperation(ctx, r.since)
		if op != nil {
			if err = r.run(ctx, op); err == nil {
				continue
			}
		}
		if err != nil && ctx.Err() == nil && r.store.Err() == nil {
			r.log.Warn("a bulk operation was interrupted; it will be taken up again", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-r.started:
		case <-time.After(pollEvery):
		}
	}
}

func (r *Runner) run(ctx context.Context, op *operation.Operation) error {
	queues, err := r.store.Queues(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(queues, func(q *queue.Queue) bool { return q.Num == op.Queue })
	if at < 0 {
		return r.store.StopOperation(ctx, op.Queue, op.ID)
	}
	for goOn := true; goOn && ctx.Err() == nil; {
		goOn, err = r.step(ctx, queues[at], op)
		if err != nil {
			return err
		}
	}
	if op.After == "" {
		r.log.Info("a bulk operation is done", "queue", queues[at].Name, "operation", op.ID, "changed", op.Changed)
	}
	return nil
}

// step does one chunk, and reports whether to go on. A shutdown waits for its writes, so that their count is kept.
func (r *Runner) step(ctx context.Context, queue *queue.Queue, op *operation.Operation) (bool, error) {
	ids, next, err := r.store.Match(ctx, op.Queue, op.Selection(), op.After, chunk)
	if err != nil {
		return false, err
	}
	changes := make([]store.Change, len(ids))
	for i, id := range ids {
		changes[i] = store.Change{ID: id, Apply: op.Apply, Actor: op.Actor, Operation: op.ID}
	}
	// A task that another session has locked is tried again, for as long as the lock and the operation last.
	for {
		changes, err = r.apply(context.WithoutCancel(ctx), queue, op, changes)
		if err != nil {
			return false, err
		}
		if len(changes) == 0 {
			op.After = next
		}
		goOn, err := r.store.SaveOperation(context.WithoutCancel(ctx), op, len(changes) == 0 && next == "")
		if !goOn || len(changes) == 0 {
			return goOn, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}

// apply makes changes and counts them. It returns those whose tasks are locked.
func (r *Runner) apply(ctx context.Context, queue *queue.Queue, op *operation.Operation, changes []store.Change) (locked []store.Change, err error) {
	results, err := r.store.ChangeAside(ctx, queue, changes)
	r.intake.Rearm(results)
	for i, result := range results {
		if task.ReasonOf(result.Err) == task.Overloaded {
			locked = append(locked, changes[i])
		}
		if result.Err == nil && op.Touched(result.After) {
			op.Changed++
		}
		if op.Action == operation.BulkCancel && result.After != result.Before {
			r.intake.CountCancel(queue.Name, result.After)
		}
	}
	return locked, err
}
