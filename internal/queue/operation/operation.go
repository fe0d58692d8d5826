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
	BulkUndo     Action = 5
)

// States returns the states that the action applies to, or nil for any.
func (a Action) States() []task.State {
	switch a {
	case BulkReplay:
		return []task.State{task.Dead}
	case BulkCancel:
		return []task.State{task.Scheduled, task.Running, task.Retrying, task.Dead}
	case BulkUndo:
		return nil
	default:
		return []task.State{task.Scheduled, task.Retrying}
	}
}

// Reversible reports whether the action can be undone.
func (a Action) Reversible() bool { return a == BulkCancel || a == BulkPostpone }

// Bulk is a request to change every task that meets a filter. The JSON form is stored.
type Bulk struct {
	Action Action      `json:"action"`
	Filter task.Filter `json:"filter"`
	By     task.Millis `json:"by_ms,omitempty"` // how far to postpone
	Undoes Ref         `json:"undoes,omitzero"`
}

// Ref tells an operation from an earlier one that had its id.
type Ref struct {
	ID string      `json:"id"`
	At task.Millis `json:"at"`
}

func (r Ref) made(e task.Event) bool { return e.Operation == r.ID && e.At >= r.At }

// Operation is a Bulk on its way through a queue, in id order.
type Operation struct {
	Queue task.QueueNum
	ID    string
	Bulk
	Actor            string
	Matched, Changed int64
	MaxMatched       *int64 // the most tasks that it may change; nil for any number
	After            string // tasks up to this id are done, or in Locked
	Locked           Backlog
	Nonce            int64 // of the node that is running it
	Claimed          bool  // a node may be writing a chunk
	Stopped          bool
	// Reversible says that its events hold what an undo needs.
	Reversible            bool
	UndoneBy              string
	CreatedAt, FinishedAt task.Millis
}

// Ref returns the reference to op.
func (op *Operation) Ref() Ref { return Ref{op.ID, op.CreatedAt} }

// Selection returns the filter in full: only tasks that the action applies to,
// and that existed when the operation was created.
func (op *Operation) Selection() task.Filter {
	f := op.Filter
	if len(f.States) == 0 {
		f.States = op.Action.States()
	}
	f.CreatedBy, f.ChangedBy = op.CreatedAt, op.Undoes.ID
	return f
}

// Touched reports whether the operation has changed t. This is what makes it
// safe to do a chunk again after a crash.
func (op *Operation) Touched(t *task.Task) bool { return slices.ContainsFunc(t.History, op.Ref().made) }

// Apply changes t, unless it has been changed already or no longer meets the filter.
func (op *Operation) Apply(t *task.Task, by task.Cause) (changed bool, err error) {
	if op.Touched(t) || !op.Selection().Matches(t) {
		return false, nil
	}
	if op.Action.Reversible() {
		by.Prior = t.AsPrior()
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
	case BulkUndo:
		latest, undoable := t.Undoable()
		if !undoable || !op.Undoes.made(latest) {
			return false, nil
		}
		t.Undo(latest, by)
	}
	return err == nil, err
}

// Cancels reports whether op is a cancel that stands, and would have taken t had it found it so.
func (op *Operation) Cancels(t *task.Task) bool {
	reached := !op.Stopped || op.Locked.Walked || t.ID <= op.After
	return op.Action == BulkCancel && op.UndoneBy == "" && reached && op.Selection().Matches(t)
}

// Kept is how long a finished operation is kept, and so how long its id stays taken.
const Kept = 30 * task.Day
