package task

import "slices"

// historyLength is how many of its latest events a task keeps.
const historyLength = 20

// EventType is what an event was. The numbers are stored, and equal the API's.
type EventType int8

// The types of event.
const (
	Attempted   EventType = 1
	Rescheduled EventType = 2
	CancelledBy EventType = 3
	Replayed    EventType = 4
	// Created only remembers the request that scheduled the task. The API does not show it.
	Created  EventType = 5
	Replaced EventType = 6
	Undone   EventType = 7
	Erased   EventType = 8
	// The notes only remember an outbox's row that came for a finished task. The API does not show them.
	CancelNoted EventType = 9
	MoveNoted   EventType = 10
)

// IsNote reports whether an event of this type changed nothing.
func (k EventType) IsNote() bool { return k == CancelNoted || k == MoveNoted }

// Event is one line of a task's history. The JSON form is stored, in every
// row, which is why its names are short.
type Event struct {
	Type    EventType `json:"t"`
	At      Millis    `json:"at,omitempty"`
	OldTime Millis    `json:"old,omitempty"`
	NewTime Millis    `json:"new,omitempty"`

	Attempt int    `json:"n,omitempty"`
	TookMS  int64  `json:"ms,omitempty"`
	Result  Result `json:"r,omitempty"`
	Status  int    `json:"s,omitempty"`
	Reply   string `json:"body,omitempty"`
	Error   string `json:"err,omitempty"`
	Gist    string `json:"why,omitempty"` // of Reply, if the task died of it and has not been tried since

	BatchLimit   int `json:"max,omitempty"`  // as in Report
	EmptySnoozes int `json:"idle,omitempty"` // in a row, with this one

	Outcome Outcome `json:"out,omitempty"` // for the key that a replace ended
	Prior   Prior   `json:"was,omitzero"`
	Vacates bool    `json:"vac,omitempty"` // a cancel by the task's own schedule

	Actor     string `json:"by,omitempty"`
	Operation string `json:"op,omitempty"`
	Request   string `json:"req,omitempty"`
	Write     int64  `json:"w,omitempty"`
	Origin    Origin `json:"src,omitzero"`
}

// HasHad reports whether a request has already made a change of this kind.
func (t *Task) HasHad(kind EventType, request string) bool {
	return request != "" && slices.ContainsFunc(t.History, func(e Event) bool { return e.Type == kind && e.Request == request })
}

// BatchLimit returns the most tasks that a request for t may carry, or 0 for any number.
// The latest attempt that got a reply has set it.
func (t *Task) BatchLimit() int {
	for _, e := range slices.Backward(t.History) {
		if e.Type == Replaced || e.Type == Replayed || e.Type == Attempted && e.Result != Released && e.Result != Unknown {
			return e.BatchLimit
		}
	}
	return 0
}

// latest returns where in the history this key's latest event of a kind is, or -1.
func (t *Task) latest(kind EventType) int {
	for i := len(t.History) - 1; i >= 0 && t.History[i].Type != Replaced; i-- {
		if t.History[i].Type == kind {
			return i
		}
	}
	return -1
}

// Cause says when, and for whom, a task is being changed.
type Cause struct {
	At        Millis
	Actor     string // the name of the caller's token
	Operation string // the id of the bulk operation, if any
	Request   string // the caller's request_id, if any
	// Write is the nonce of the write. Kept in the history, it tells the writer
	// that it won even after someone else has changed the row again.
	Write  int64
	Origin Origin // zero unless an outbox row asked
	Prior  Prior  // zero unless the change can be undone
}

func (c Cause) event(kind EventType, oldTime, newTime Millis) Event {
	return Event{
		Type: kind, At: c.At, OldTime: oldTime, NewTime: newTime,
		Actor: c.Actor, Operation: c.Operation, Request: c.Request, Write: c.Write, Origin: c.Origin, Prior: c.Prior,
	}
}

// oldestSpare returns the place of the first event that may be forgotten. An erasure may not, nor a replay,
// from which expire_after counts, nor the latest bulk change, by which its operation finds the task.
func (t *Task) oldestSpare() int {
	needed, bulk := max(t.latest(Erased), t.latest(Replayed)), -1
	for i, e := range t.History {
		if e.Operation != "" {
			bulk = i
		}
	}
	oldest := 0
	for oldest == needed || oldest == bulk {
		oldest++
	}
	return oldest
}

// record appends to a copy, because copies of a Task share the history.
func (t *Task) record(e Event) {
	kept := t.History
	if len(kept) >= historyLength {
		oldest := t.oldestSpare()
		kept = slices.Concat(kept[:oldest], kept[oldest+1:])
	}
	t.History = append(slices.Clip(kept), e)
	if e.Type == Attempted || e.Type == Replaced {
		for i := range kept {
			t.History[i].Gist = ""
		}
	}
}
