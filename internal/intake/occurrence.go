package intake

import (
	"context"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// These are a recurring schedule's changes. Those that arm or cancel name the
// nonce that the caller saw, so that one which arrives late changes nothing.

var errTouched = task.Refuse(task.Overloaded, "an occurrence changed while its schedule was at work on it; try again")

// Recur makes the changes that schedules ask for, in any queues.
func (in *Intake) Recur(ctx context.Context, changes []store.Change) ([]store.Changed, error) {
	for i := range changes {
		changes[i].Actor = "schedule"
	}
	changed, err := in.Store.ChangeAside(ctx, changes)
	in.Rearm(changed)
	return changed, err
}

// Reserving asks for a vacancy, unless the id exists.
func Reserving(seen store.Sighting) store.Change {
	return store.Change{
		Queue: seen.Queue, ID: seen.ID,
		Missing: func(queue task.QueueNum, by task.Cause) task.Task { return task.NewVacancy(queue, seen.ID, by) },
		Apply:   func(*task.Task, task.Cause) (bool, error) { return false, nil },
	}
}

// Filling asks for a vacancy to be armed.
func Filling(seen store.Sighting, spec task.Spec) store.Change {
	return store.Change{Queue: seen.Queue, ID: seen.ID, Apply: func(t *task.Task, by task.Cause) (bool, error) {
		switch {
		case !t.IsVacant():
			return false, nil
		case t.Nonce != seen.Nonce:
			return false, errTouched
		}
		t.Fill(spec, by)
		return true, nil
	}}
}

// Withdrawing asks for an occurrence to be made a vacancy, unless it has started.
func Withdrawing(seen store.Sighting) store.Change {
	return store.Change{Queue: seen.Queue, ID: seen.ID, Apply: func(t *task.Task, by task.Cause) (bool, error) {
		if t.Nonce != seen.Nonce && (t.State == task.Scheduled || t.IsVacant()) {
			return false, errTouched
		}
		return t.Withdraw(by), nil
	}}
}
