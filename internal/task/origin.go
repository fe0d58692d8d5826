package task

import (
	"cmp"
	"slices"
)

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

// rowsAfter returns the cancels and reschedules of the rows after o, in the outbox's order.
func (t *Task) rowsAfter(o Origin) []Event {
	later := slices.DeleteFunc(slices.Clone(t.History), func(e Event) bool { return !e.Origin.from(o) })
	slices.SortStableFunc(later, func(a, b Event) int { return cmp.Compare(a.Origin.Row, b.Origin.Row) })
	return slices.CompactFunc(later, func(a, b Event) bool { return a.Origin == b.Origin })
}

// Outdates reports whether an outbox row's reschedule has nothing left to do:
// the task has had that row, a later one, or a cancel that cannot be undone.
func (t *Task) Outdates(o Origin) bool {
	return o != Origin{} && (t.State == Cancelled && !t.mayReturn() || t.hasRowFrom(o, Created, Replaced, Rescheduled, CancelledBy, CancelNoted))
}

// CancelInOrder is Cancel for a request that may be an outbox's row, and reports whether it has anything to write.
func (t *Task) CancelInOrder(by Cause) bool {
	switch {
	case t.hasRowFrom(by.Origin, Created, Replaced, CancelledBy, CancelNoted):
		return false
	case t.Cancel(by):
		return true
	case by.Origin == Origin{}:
		return false
	}
	t.record(by.event(CancelNoted, 0, 0))
	return true
}

// ChangedBy reports whether an outbox row, which offered a key, has changed the task, now or before.
func (t *Task) ChangedBy(o Origin, key string) bool {
	return t.HasHad(Created, key) || slices.ContainsFunc(t.History, func(e Event) bool { return e.Origin == o && e.Type != CancelNoted })
}
