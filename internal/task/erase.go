package task

import "slices"

// Erase cancels the task unless it has succeeded, and removes its payload and all that its receiver has said.
// It reports whether the task changed. An attempt in flight is no longer the task's own, so its result is never written.
func (t *Task) Erase(by Cause) bool {
	if t.IsErased() {
		return false
	}
	t.Cancel(by)
	t.Payload, t.LastError = nil, ""
	t.History = slices.Clone(t.History) // copies of a Task share it
	for i := range t.History {
		e := &t.History[i]
		e.Reply, e.Error, e.Gist = "", "", ""
	}
	t.record(by.event(Erased, 0, 0))
	return true
}

// IsErased reports whether the task has been erased, and its id not armed again since.
func (t *Task) IsErased() bool { return t.latest(Erased) >= 0 }
