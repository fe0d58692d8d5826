package task

import "slices"

// An outbox's rows can come twice, late, or out of order, since cancels are read
// first. A task therefore remembers in its history which rows it has had.

// Origin is the outbox row that asked for a change: its id, and when it was written.
type Origin struct {
	Row int64  `json:"id"`
	At  Millis `json:"at"`
}

// from reports whether o is the row other or a later one. It must be so by id and
// by time, since ids start again after a TRUNCATE and clocks can step back.
func (o Origin) from(other Origin) bool {
	return other != Origin{} && o.Row >= other.Row && o.At >= other.At
}

// hasRowFrom reports whether the task has had that row or a later one, in an event of one of the kinds.
func (t *Task) hasRowFrom(o Origin, kinds ...EventType) bool {
	return slices.ContainsFunc(t.History, func(e Event) bool { return e.Origin.from(o) && slices.Contains(kinds, e.Type) })
}

// overtaker returns the row after o that decides the task's end, if any: the last cancel, or else the last reschedule.
func (t *Task) overtaker(o Origin) (decides Event) {
	isCancel := func(e Event) bool { return e.Type == CancelledBy || e.Type == CancelNoted }
	for _, e := range t.History {
		later := e.Origin.Row > decides.Origin.Row
		if e.Origin.from(o) && (isCancel(e) && !isCancel(decides) || isCancel(e) == isCancel(decides) && later) {
			decides = e
		}
	}
	return decides
}

// RescheduleInOrder is Reschedule for a request that may be an outbox's row, and reports whether it has anything to write.
func (t *Task) RescheduleInOrder(due Millis, by Cause) (bool, error) {
	switch {
	case t.hasRowFrom(by.Origin, Created, Replaced, Rescheduled, MoveNoted, CancelledBy, CancelNoted):
		return false, nil
	case by.Origin != Origin{} && t.State == Cancelled && !t.mayReturn():
		t.record(by.event(MoveNoted, 0, due)) // so that an older replace, if it arrives later, can apply this move again
		return true, nil
	default:
		return true, t.Reschedule(due, by)
	}
}

// CancelInOrder is Cancel for a request that may be an outbox's row, and reports whether it has anything to write.
func (t *Task) CancelInOrder(by Cause) bool {
	switch {
	case t.hasRowFrom(by.Origin, Created, Replaced, CancelledBy, CancelNoted):
		return false
	case t.Cancel(by):
		return true
	case by.Origin == Origin{} && !t.IsVacant():
		return false
	}
	t.record(by.event(CancelNoted, 0, 0))
	return true
}

// ChangedBy reports whether an outbox row, which offered a key, has changed the task, now or before.
func (t *Task) ChangedBy(o Origin, key string) bool {
	return t.HasHad(Created, key) || slices.ContainsFunc(t.History, func(e Event) bool { return e.Origin == o && !e.Type.IsNote() })
}
