package intake

import (
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// These are a recurring schedule's requests. Those that arm or cancel name the
// token that the caller saw, so that one which arrives late changes nothing.

var errTouched = task.Refuse(task.Overloaded, "an occurrence changed while its schedule was at work on it; try again")

// Reserving asks for a vacancy, unless the id exists.
func (in *Intake) Reserving(id string) Request {
	return newRequest(store.Change{
		ID:      id,
		Missing: func(queue task.QueueNum, by task.Cause) task.Task { return task.NewVacancy(queue, id, by) },
		Apply:   func(*task.Task, task.Cause) (bool, error) { return false, nil },
	}, nil)
}

// Filling asks for a vacancy to be armed.
func (in *Intake) Filling(spec task.Spec, seen int64) Request {
	return newRequest(store.Change{ID: spec.ID, Arms: true, Bytes: len(spec.Payload), Apply: func(t *task.Task, by task.Cause) (bool, error) {
		switch {
		case !t.IsVacant():
			return false, nil
		case t.Token != seen:
			return false, errTouched
		}
		t.Fill(&spec, by)
		return true, nil
	}}, nil)
}

// Withdrawing asks for an occurrence to be cancelled, unless it has started.
func (in *Intake) Withdrawing(id string, seen int64) Request {
	return newRequest(store.Change{ID: id, Apply: func(t *task.Task, by task.Cause) (bool, error) {
		if t.Token != seen && (t.State == task.Scheduled || t.IsVacant()) {
			return false, errTouched
		}
		return t.Withdraw(by), nil
	}}, nil)
}
