package bulk

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/task"
)

const (
	// settleWithin outlasts the claim of a node that died in the last chunk.
	settleWithin = 12 * time.Second
	settleEvery  = 100 * time.Millisecond
)

// PlanUndo returns the operation that takes one back, for Preview or Start, or says why there can be none.
func (r *Runner) PlanUndo(ctx context.Context, queue task.QueueNum, id string) (operation.Operation, error) {
	for began := time.Now(); time.Since(began) < settleWithin; {
		original, err := r.store.Operation(ctx, queue, id)
		if err != nil {
			return operation.Operation{}, err
		}
		settled, err := r.checkUndo(ctx, original)
		if settled || err != nil {
			// Its count includes the tasks that have been deleted since, or whose histories have moved on.
			return operation.Operation{Queue: queue, Matched: original.Changed, Bulk: operation.Bulk{
				Action: operation.BulkUndo, Filter: task.Filter{IDPrefix: original.Filter.IDPrefix}, Undoes: original.Ref(),
			}}, err
		}
		if !task.Sleep(ctx, settleEvery) {
			return operation.Operation{}, ctx.Err()
		}
	}
	return operation.Operation{}, task.Refuse(task.Overloaded, "operation %q is still writing its last chunk; try again", id)
}

// checkUndo refuses what cannot be undone, and reports whether it is too soon to say.
func (r *Runner) checkUndo(ctx context.Context, op *operation.Operation) (settled bool, err error) {
	switch {
	case !op.Action.Reversible():
		return false, task.Refuse(task.WrongState, "operation %q is not a cancel or a postpone, and only those can be undone", op.ID)
	case !op.Reversible:
		return false, task.Refuse(task.WrongState, "operation %q cannot be undone: an earlier version of delayd began it, and kept no record of what its tasks were; "+
			"arm them again with if_exists REPLACE", op.ID)
	case op.FinishedAt == 0:
		return false, stillRunning(op.ID)
	case op.Action != operation.BulkCancel:
		return !op.Claimed, nil
	}
	seen, known, err := r.store.OldNodeSince(ctx, op.CreatedAt)
	if seen {
		return false, task.Refuse(task.WrongState, "operation %q cannot be undone: a node of an earlier version has run since it began, "+
			"and may have answered PREVENTED for its tasks without a record; arm those that are still wanted with if_exists REPLACE", op.ID)
	}
	return known && !op.Claimed, err
}

func stillRunning(id string) error {
	return task.Refuse(task.WrongState, "operation %q is still running; stop it, then undo it", id)
}

// retire makes sure that the operation which undo takes back will change nothing more.
func (r *Runner) retire(ctx context.Context, undo operation.Operation) error {
	marked, err := r.store.MarkUndone(ctx, &operation.Operation{Queue: undo.Queue, ID: undo.Undoes.ID}, undo.ID)
	if err == nil && !marked {
		return stillRunning(undo.Undoes.ID)
	}
	return err
}

// vetoes returns the operations that may have asked for a task to stay cancelled. A bulk
// cancel leaves no event on a task that is cancelled already, so an undo must ask them.
// It reports false if the undo must stop, because an old node has turned up.
func (r *Runner) vetoes(ctx context.Context, undo *operation.Operation) (later []*operation.Operation, safe bool, err error) {
	original, err := r.store.Operation(ctx, undo.Queue, undo.Undoes.ID)
	if err == nil {
		_, err = r.checkUndo(ctx, original)
	}
	if reason := task.ReasonOf(err); reason == task.WrongState || reason == task.OperationNotFound {
		r.log.Warn("an undo was stopped", "operation", undo.ID, "error", err)
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	later, err = r.store.ReversibleSince(ctx, undo.Queue, undo.Undoes.At)
	return later, true, err
}
