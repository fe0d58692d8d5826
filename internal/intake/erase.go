package intake

import (
	"context"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// Erase erases a task, and returns what is left of it. With allowMissing, an unknown id gets a marker.
// After an error it must be called again, since it makes two writes.
func (in *Intake) Erase(ctx context.Context, queue, id string, allowMissing bool, caller Caller) (*task.Task, error) {
	change := store.Change{ID: id, Apply: func(t *task.Task, by task.Cause) (bool, error) { return t.Erase(by), nil }}
	if allowMissing {
		change.Missing = func(queue task.QueueNum, by task.Cause) task.Task {
			marker := task.NewMarker(queue, id, by)
			marker.Erase(by)
			return marker
		}
	}
	results, err := in.Apply(ctx, queue, []Request{newRequest(change, nil)}, caller)
	if err == nil {
		err = results[0].Err
	}
	if err != nil {
		return nil, err
	}
	before, after := results[0].Before, results[0].After
	if before == nil || before.State != after.State {
		in.CountCancel(queue, after)
	}
	return after, in.Store.EraseStreakError(ctx, after.Queue)
}
