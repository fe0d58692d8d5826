package task

import "time"

// Finding is how a task differs from what a caller expected, or 0. The numbers equal the API's.
type Finding int8

// The findings of a check.
const (
	FoundMissing  Finding = 1
	FoundFinished Finding = 2
	FoundMoved    Finding = 3
	FoundExtra    Finding = 4
)

// Expected is what a caller's records said of a task at some time.
type Expected struct {
	AsOf      Millis
	Unwanted  bool
	DueAt     Millis // 0 for any
	Tolerance time.Duration
}

// Compare takes nil for a task that does not exist. One that has changed since the records were read cannot be judged by them.
func (e Expected) Compare(t *Task) Finding {
	switch {
	case t != nil && t.changedAt() > e.AsOf, e.Unwanted && (t == nil || t.State.Finished()):
		return 0
	case e.Unwanted:
		return FoundExtra
	case t == nil:
		return FoundMissing
	case t.State.Finished():
		return FoundFinished
	case e.DueAt != 0 && t.DueAt.Sub(e.DueAt).Abs() > e.Tolerance:
		return FoundMoved
	}
	return 0
}

// changedAt returns the time of the task's latest change.
func (t *Task) changedAt() Millis {
	at := max(t.CreatedAt, t.StartedAt, t.FinishedAt)
	for _, e := range t.History {
		if !e.Type.IsNote() {
			at = max(at, e.At+Millis(e.TookMS))
		}
	}
	return at
}
