package bulk

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/loop"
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
		original, err := r.Operation(ctx, queue, id)
		if err != nil {
			return operation.Operation{}, err
		}
		if err := checkUndo(original); err != nil || !original.Claimed {
			// Its count includes the tasks that have been deleted since, or whose histories have moved on.
			return operation.Operation{Queue: queue, Matched: original.Changed, Bulk: operation.Bulk{
				Action: operation.BulkUndo, Filter: task.Filter{IDPrefix: original.Filter.IDPrefix}, Undoes: original.Ref(),
			}}, err
		}
		if !loop.Sleep(ctx, settleEvery) {
			return operation.Operation{}, ctx.Err()
		}
	}
	return operation.Operation{}, task.Refuse(task.Overloaded, "operation %q is still writing its last chunk; try again", id)
}

func checkUndo(op *operation.Operation) error {
	switch {
	case !op.Action.Reversible():
		return task.Refuse(task.WrongState, "operation %q is not a cancel or a postpone, and only those can be undone", op.ID)
	case !op.Reversible:
		return task.Refuse(task.WrongState, "operation %q cannot be undone: delayd 0.1.0 was still running, and kept no record for that; "+
			"arm its tasks again with if_exists REPLACE", op.ID)
	case op.FinishedAt == 0:
		return stillRunning(op.ID)
	}
	return nil
}

func stillRunning(id string) error {
	return task.Refuse(task.WrongState, "operation %q is still running; stop it, then undo it", id)
}

// retire makes sure that the operation which undo takes back will change nothing more.
func (r *Runner) retire(ctx context.Context, undo operation.Operation) error {
	marked, err := r.MarkUndone(ctx, &operation.Operation{Queue: undo.Queue, ID: undo.Undoes.ID}, undo.ID)
	if err == nil && !marked {
		return stillRunning(undo.Undoes.ID)
	}
	return err
}
