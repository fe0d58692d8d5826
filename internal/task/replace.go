package task

import (
	"bytes"
	"slices"
)

// This file holds what a schedule does to an id that exists.

// IfExists is a caller's choice for an id that exists. The numbers equal the API's.
type IfExists int8

// The choices. The zero value is the same as Keep.
const (
	Keep    IfExists = 1
	Fail    IfExists = 2
	Replace IfExists = 3
)

// Repeats reports whether spec is a request that the task has already had, or an outbox row that a later replace has outdated.
func (t *Task) Repeats(spec *Spec) bool {
	return t.HasHad(Created, spec.RequestID) || t.HasHad(Replaced, spec.RequestID) || t.hasRowFrom(spec.Origin, Created, Replaced)
}

// Refuses says why a schedule that is not to replace the task cannot be answered with it, or returns nil.
func (t *Task) Refuses(spec *Spec) error {
	switch {
	case t.Repeats(spec):
		return nil
	case spec.IfExists == Fail:
		return Refuse(TaskExists, "id: task %q exists, and is %s; use a new id, or if_exists REPLACE to arm this one again", t.ID, t.State)
	case t.IsMarker() || t.IsErased() || bytes.Equal(t.Payload, spec.Payload):
		return nil
	default:
		return Refuse(PayloadConflict, "id: task %q exists with another payload; use a new id, send the same payload bytes, or replace it", t.ID)
	}
}

// Replace arms the id again, from any state, and reports whether it did. The old key gets no further attempt.
func (t *Task) Replace(spec *Spec, by Cause) bool {
	if t.Repeats(spec) {
		return false
	}
	overtaker := t.overtaker(spec.Origin)
	if t.State == Running {
		t.record(Event{Type: Attempted, At: t.StartedAt, Attempt: t.Attempts, Result: Unknown})
	}
	fresh := New(t.Queue, *spec, by.At)
	event := by.event(Replaced, t.NextAttemptAt, fresh.NextAttemptAt)
	event.Outcome = t.Outcome()
	fresh.History, fresh.Nonce = t.History, t.Nonce
	*t = fresh
	t.record(event)

	// A later row of the outbox that came first is applied again, in the same
	// write. So the task ends as if they had come in order, and is never armed in between.
	by.Origin, by.Request = overtaker.Origin, overtaker.Request
	switch overtaker.Type {
	case CancelledBy, CancelNoted:
		t.Cancel(by)
	case Rescheduled, MoveNoted:
		_ = t.Reschedule(overtaker.NewTime, by) // it is waiting
	}
	return true
}

// Replaced returns what a cancel would have answered for the key that a request replaced, or 0 if it replaced none.
func (t *Task) Replaced(request string) Outcome {
	for _, e := range slices.Backward(t.History) {
		if e.Type == Replaced && e.Request == request {
			return e.Outcome
		}
	}
	return 0
}

// Create returns the task that a replace, or a recurring schedule, makes of an id that does not exist.
// Its history shows which write that was, and outdates the outbox's rows before it.
func Create(queue QueueNum, spec *Spec, by Cause) Task {
	t := New(queue, *spec, by.At)
	t.History = []Event{{Type: Created, Request: spec.RequestID, Write: by.Write, Origin: spec.Origin}}
	return t
}
