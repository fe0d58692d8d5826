package task

// The state column holds a State, with two differences. A running task keeps the
// state in which it waited, and has a lease. A parked task has a value of its own.

// Parked is the stored state of a task that is Retrying and Parked. It gives such tasks
// their own range of the wake index, so that during an outage the others are read without them.
const Parked State = 7

// UnfinishedStates are the stored states of tasks that are waiting or running.
var UnfinishedStates = [...]State{Scheduled, Retrying, Parked}

// StoredState returns what a task's state column holds.
func StoredState(t *Task) State {
	switch {
	case t.Parked:
		return Parked
	case t.State != Running:
		return t.State
	case t.Attempts == 1:
		return Scheduled
	default:
		return Retrying
	}
}

// ShownState returns the state that users see for a stored one, in a row with no lease.
func ShownState(stored State) State {
	if stored == Parked {
		return Retrying
	}
	return stored
}

// StoredAs returns the stored states among which a state's tasks are.
func StoredAs(state State) []State {
	switch state {
	case Running:
		return UnfinishedStates[:]
	case Retrying:
		return []State{Retrying, Parked}
	default:
		return []State{state}
	}
}
