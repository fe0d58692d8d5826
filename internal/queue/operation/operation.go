// Package operation is a change to every task of a queue that meets a filter. It does no I/O; upkeep/bulk runs it.
package operation

import (
	"slices"

	"github.com/delayd/delayd/internal/task"
)

// Action is what a bulk operation does. The numbers are stored, and equal the API's.
type Action int8

// The bulk actions.
const (
	BulkReplay   Action = 1
	BulkCancel   Action = 2
	BulkRun      Action = 3
	BulkPostpone Action = 4
)

// States returns the states that the action applies to.
func (a Action) States() []task.State {
	switch a {
	case BulkReplay:
		return []task.State{task.Dead}
	case BulkCancel:
		return []task.State{task.Scheduled, task.Running, task.Retrying, task.Dead}
	default:
		return []task.State{task.Scheduled, task.Retrying}
	}
}

// Bulk is a request to change every task that meets a filter. The JSON form is stored.
type Bulk struct {
	Action Action      `json:"action"`
	Filter task.Filter `json:"filter"`
	By     task.Millis `json:"by_ms,omitempty"` // how far to postpone
}

// Operation is a Bulk on its way through a queue, in id order.
type Operation struct {
	Queue task.QueueNum
	ID    string
	Bulk
	Actor                 string
	Matched, Changed      int64
	After                 string // tasks up to this id are done
	Token                 int64  // of the node that is running it
	Stopped               bool
	CreatedAt, FinishedAt task.Millis
}

// Selection returns the filter in full: only tasks that the action applies to,
// and that existed when the operation was created.
func (op *Operation) Selection() task.Filter {
	f := op.Filter
	if len(f.States) == 0 {
		f.States = op.Action.States()
	}
	f.CreatedBy = op.CreatedAt
	return f
}

// Touched reports whether the operation has changed t. This is what makes it
// safe to do a chunk again after a crash.
func (op *Operation) Touched(t *task.Task) bool {
	return slices.ContainsFunc(t.History, func(e task.Event) bool { return e.Operation == op.ID && e.At >= op.CreatedAt })
}

// Apply changes t, unless it has been changed already or no longer meets the filter.
func (op *Operation) Apply(t *task.Task, by task.Cause) (changed bool, err error) {
	if op.Touched(t) || !op.Selection().Matches(t) {
		return false, nil
	}
	switch op.Action {
	case BulkReplay:
		err = t.Replay(by)
	case BulkCancel:
		t.Cancel(by)
	case BulkRun:
		err = t.Reschedule(min(t.DueAt, by.At), by)
	case BulkPostpone:
		err = t.Postpone(op.By, by)
	}
	return err == nil, err
}
