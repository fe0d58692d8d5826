package store

import "github.com/delayd/delayd/internal/task"

// The state column holds a task.State, with two differences. A running task keeps the
// state in which it waited, and has a lease. A parked task has a value of its own.

// Parked is the stored state of a task that is task.Retrying and Parked. It gives such tasks
// their own range of the wake index, so that during an outage the others are read without them.
const Parked task.State = 7

// unfinishedSQL is a condition for the same rows as UnfinishedStates.
const unfinishedSQL = "state IN (1, 3, 7)"

// UnfinishedStates are the stored states of tasks that are waiting or running.
var UnfinishedStates = [...]task.State{task.Scheduled, task.Retrying, Parked}

func storedState(t *task.Task) task.State {
	switch {
	case t.Parked:
		return Parked
	case t.State != task.Running:
		return t.State
	case t.Attempts == 1:
		return task.Scheduled
	default:
		return task.Retrying
	}
}

// shownState returns the state that users see for a stored one, in a row with no lease.
func shownState(stored task.State) task.State {
	if stored == Parked {
		return task.Retrying
	}
	return stored
}

// storedAs returns the stored states among which a state's tasks are.
func storedAs(state task.State) []task.State {
	switch state {
	case task.Running:
		return UnfinishedStates[:]
	case task.Retrying:
		return []task.State{task.Retrying, Parked}
	default:
		return []task.State{state}
	}
}
