package check

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// phase is a task in the model. Its zero value is no task.
type phase struct {
	state    task.State
	attempts int
	marker   bool
	movedTo  history.Time // by the latest reschedule or replace
	applied  requestSet
	undoable bool   // a bulk cancel was the last to touch it
	newKey   string // the one that it has once replaced, if that is known
	replaced bool
	oldKey   task.Outcome // what became of that
}

// requestSet has a bit for each of a task's requests.
type requestSet uint64

// operation is a call in the model.
type operation struct {
	history.Call
	request requestSet // empty if it has no request_id
	// forgettable is set if the task has outgrown its history, which is what remembers requests.
	forgettable bool
}

// sighting is an operation that changes nothing: a callback, or the last read of the store.
type sighting history.Row

// shows reports whether a row can be a view of the task.
func (p phase) shows(row history.Row) bool {
	return row.State == p.state && row.Attempts == p.attempts && (p.movedTo == 0 || row.DueAt == p.movedTo) && p.has(row.Key)
}

func (p phase) has(key string) bool { return p.newKey == "" || p.replaced == (key == p.newKey) }

// lifecycle: some order of the task's calls and callbacks, each taking effect
// between its start and its end, explains every reply.
func (c *checker) lifecycle(t *history.Task) error {
	var ops []porcupine.Operation
	mostAttempts := 0
	for _, e := range events(t) {
		mostAttempts = max(mostAttempts, e.Attempt) // a replaced key's claim may show nowhere else
	}
	add := func(input any, from, to history.Time, attempts int) {
		ops = append(ops, porcupine.Operation{Input: input, Call: int64(from), Return: int64(to)})
		mostAttempts = max(mostAttempts, attempts)
	}
	open := map[request]bool{}
	for _, call := range t.Calls {
		op := operation{Call: call, forgettable: truncated(t)}
		if call.Request != "" {
			op.request = 1 << slices.Index(requests(t), requestOf(call))
		}
		switch call.Reply {
		case history.Unexpected:
			return fmt.Errorf("its %s failed: %s", call.Op, call.Error)
		case history.RolledBack:
		case history.Committed:
			add(op, call.Sent, c.End-1, 0) // the drain waits for the outbox
		case history.NoReply:
			c.Unanswered++
			// No request does more the second time, so its first try stands for all.
			if !open[requestOf(call)] {
				add(op, call.Sent, math.MaxInt64, 0)
			}
			open[requestOf(call)] = true
		default:
			add(op, call.Sent, call.Returned, call.Row.Attempts)
		}
	}
	for _, cb := range t.Callbacks {
		add(sighting{Key: cb.Key, State: task.Running, Attempts: cb.Attempt, DueAt: cb.DueAt}, c.Start, cb.At, cb.Attempt)
	}
	var final sighting
	if t.Final != nil {
		final = sighting(t.Final.Row)
	}
	add(final, c.End, c.End, final.Attempts)

	model := porcupine.NondeterministicModel{
		Init:  func() []any { return []any{phase{newKey: newKey(t)}} },
		Equal: func(a, b any) bool { return a == b },
		Step: func(state, input, _ any) (next []any) {
			for _, p := range state.(phase).drift(mostAttempts) {
				for _, after := range p.step(input) {
					next = append(next, after)
				}
			}
			return next
		},
	}
	if !porcupine.CheckOperations(model.ToModel(), ops) {
		return fmt.Errorf("no order explains: %s", story(t, final))
	}
	return nil
}

// drift returns what a task can become with no call: it is claimed, and its attempts end.
func (p phase) drift(mostAttempts int) []phase {
	all := []phase{p}
	if p.state == 0 || p.state.Finished() {
		return all
	}
	for n := p.attempts; n <= mostAttempts; n++ {
		states := []task.State{task.Retrying, task.Succeeded, task.Dead}
		if n > p.attempts {
			states = append(states, task.Running)
		} else if p.state != task.Running {
			continue
		}
		for _, state := range states {
			next := p
			next.state, next.attempts = state, n
			all = append(all, next)
		}
	}
	return all
}

// step returns what the task can be after an operation; nothing, if the reply does not fit.
func (p phase) step(input any) []phase {
	op, isCall := input.(operation)
	if !isCall {
		return only(p, p.shows(history.Row(input.(sighting))))
	}
	if !op.forgettable {
		return p.answer(op)
	}
	forgotten := p
	forgotten.applied &^= op.request
	return append(p.answer(op), forgotten.answer(op)...)
}

func (p phase) answer(op operation) []phase {
	after, reply := p.apply(op)
	switch {
	case op.Reply == history.NoReply:
		return []phase{p, after}
	case op.Reply == history.Committed, isBulk(op.Call):
		return []phase{after}
	case op.Reply != history.OK || reply != history.OK:
		return only(p, op.Reply == reply)
	case op.Op == history.Schedule:
		// A node that lost the reply to its insert reads the task back, as it is by then.
		created := p.state == 0
		return only(after, op.Created == created && (created || after.shows(op.Row)))
	case op.Op == history.Replace:
		created := p.applied&op.request == 0
		return only(after, op.Created == created && op.Outcome == after.oldKey && (created && after.has(op.Row.Key) || after.shows(op.Row)))
	default:
		return only(after, after.shows(op.Row) && (op.Op != history.Cancel || op.Outcome == after.outcome()))
	}
}

func only(p phase, fits bool) []phase {
	if !fits {
		return nil
	}
	return []phase{p}
}

// apply is the lifecycle's table.
func (p phase) apply(call operation) (phase, history.Reply) {
	switch op := call.Op; {
	case p.applied&call.request != 0: // sent twice, applied once
	case op == history.Schedule && p.state == 0:
		p.state = task.Scheduled
	case op == history.Schedule:
	case op == history.Cancel && p.state == task.Succeeded:
	case op == history.Cancel:
		p.state, p.marker, p.undoable = task.Cancelled, p.marker || p.state == 0, false
	case op == history.Replace:
		p = phase{state: task.Scheduled, movedTo: call.Due, applied: p.applied, newKey: p.newKey, replaced: true, oldKey: p.outcome()}
	case op == history.BulkCancel && p.state == task.Scheduled:
		p.state, p.undoable = task.Cancelled, true
	case op == history.Undo && p.undoable:
		p.state, p.undoable = task.Scheduled, false
	case op == history.BulkCancel, op == history.Undo:
	case p.state == 0:
		return p, history.NotFound
	case op == history.Get:
	case op == history.Reschedule && (p.state == task.Scheduled || p.state == task.Retrying || p.state == task.Running && call.Outbox):
		p.movedTo = call.Due
	case op == history.Replay && p.state == task.Dead:
		p.state = task.Retrying
	default:
		return p, history.WrongState
	}
	p.applied |= call.request
	return p, history.OK
}

func (p phase) outcome() task.Outcome {
	switch {
	case p.state == 0:
		return 0
	case p.state == task.Succeeded:
		return task.Delivered
	case p.marker:
		return task.NotScheduled
	case p.attempts == 0:
		return task.Prevented
	default:
		return task.MaybeDelivered
	}
}

func story(t *history.Task, final sighting) string {
	var parts []string
	for _, c := range t.Calls {
		switch {
		case c.Outcome != 0:
			parts = append(parts, fmt.Sprintf("%s: %s", requestOf(c), c.Outcome))
		case c.Reply == history.OK && !isBulk(c):
			parts = append(parts, fmt.Sprintf("%s: %s", requestOf(c), c.Row.State))
		default:
			parts = append(parts, fmt.Sprintf("%s: %s", requestOf(c), c.Reply))
		}
	}
	return fmt.Sprintf("%s; callbacks: %d; at the end %s, attempts: %d", strings.Join(parts, "; "), len(t.Callbacks), final.State, final.Attempts)
}
