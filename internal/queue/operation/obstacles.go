package operation

import "github.com/delayd/delayd/internal/task"

// TryUndo works out what op, an undo, would make of a task, given the reversible operations that came after the one
// which it takes back. It returns the task as it would be, or else nil and any operations that have to be undone first.
func (op *Operation) TryUndo(t task.Task, later []*Operation, now task.Millis) (restored *task.Task, blockers []string) {
	for {
		latest, undoable := t.Undoable()
		if !undoable {
			return nil, nil // it was touched in a way that nothing takes back, or is restored already
		}
		wasCancelled := t.State == task.Cancelled
		t.Undo(latest, task.Cause{At: now})
		if !op.Undoes.made(latest) {
			blockers = append(blockers, latest.Operation)
			continue
		}
		for _, other := range later {
			if wasCancelled && other.Cancels(&t) {
				blockers = append(blockers, other.ID)
			}
		}
		if len(blockers) > 0 {
			return nil, blockers
		}
		return &t, nil
	}
}
