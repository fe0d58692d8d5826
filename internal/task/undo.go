package task

import "slices"

// A bulk cancel or postpone keeps in its event what the task was. It can be
// taken back for as long as that event is the latest. So whatever must rule out
// an undo, as a promise of PREVENTED must, has only to add an event.

// Prior is what a task goes back to. The JSON form is stored.
type Prior struct {
	State State  `json:"s"`
	Due   Millis `json:"due"`
	At    Millis `json:"at"` // of the next attempt, or of the death
}

// AsPrior returns what an undo of the next change would bring back.
func (t *Task) AsPrior() Prior {
	switch t.State {
	case Dead:
		return Prior{Dead, t.DueAt, t.FinishedAt}
	case Running:
		// The attempt's result is lost, as when a node dies, and its request may be out until the lease ends.
		return Prior{Retrying, t.DueAt, max(t.LeaseUntil, t.DueAt)}
	default:
		return Prior{t.State, t.DueAt, t.NextAttemptAt}
	}
}

// Undoable returns the event that an undo would take back, if there is one.
func (t *Task) Undoable() (Event, bool) {
	undone := 0
	for _, e := range slices.Backward(t.History) {
		switch {
		case e.Type == Undone:
			undone++
		case undone > 0:
			undone--
		default:
			// A claim adds no event.
			return e, e.Prior != Prior{} && (e.Type == CancelledBy && t.State == Cancelled || e.Type == Rescheduled && t.State.Waiting())
		}
	}
	return Event{}, false
}

// Undo takes back the event that Undoable returned. A next attempt whose time has passed is due now.
func (t *Task) Undo(e Event, by Cause) {
	old := t.NextAttemptAt
	t.State, t.DueAt = e.Prior.State, e.Prior.Due
	if t.State == Dead {
		t.FinishedAt = e.Prior.At
	} else {
		t.NextAttemptAt, t.FinishedAt = max(e.Prior.At, by.At), 0
	}
	t.record(by.event(Undone, old, t.NextAttemptAt))
}

// mayReturn reports whether the task is cancelled, and an undo would make it wait again.
func (t *Task) mayReturn() bool {
	e, undoable := t.Undoable()
	return undoable && t.State == Cancelled && e.Prior.State.Waiting()
}

// moveReturn changes the time that a task which mayReturn would return to. It is for
// an outbox's row, whose writer cannot be told that the task is cancelled.
func (t *Task) moveReturn(due Millis, by Cause) {
	cancel, _ := t.Undoable()
	cancel.Prior.Due, cancel.Prior.At = due, due
	t.History = slices.Clip(t.History[:len(t.History)-1])
	t.record(by.event(Rescheduled, 0, due))
	t.record(cancel)
}
