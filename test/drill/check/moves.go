package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// relayedWithin is how long after its commit a reschedule row is sure to have been applied.
const relayedWithin = 2 * time.Second

// outboxMove returns the reschedule that was committed to the outbox for a task, if any. No task has two.
func outboxMove(t *history.Task) *history.Call {
	at := slices.IndexFunc(t.Calls, func(c history.Call) bool { return c.Op == history.Reschedule && c.Reply == history.Committed })
	if at < 0 {
		return nil
	}
	return &t.Calls[at]
}

func movedByOutbox(e task.Event) bool { return e.Type == task.Rescheduled && e.Origin != task.Origin{} }

// staysMoved: an outbox's reschedule is applied within 2 s, unless the task has finished by then.
// An attempt that it meets runs on, and no other starts before the new time.
func (c *checker) staysMoved(t *history.Task) error {
	move := outboxMove(t)
	if move == nil || t.Final == nil || truncated(t) {
		return nil
	}
	all := events(t)
	applied := slices.IndexFunc(all, movedByOutbox)
	for i, e := range all {
		if e.Type != task.Attempted {
			continue
		}
		claimed, ended := history.At(e.At), history.At(e.At+task.Millis(e.TookMS))
		switch early := claimed < move.Due; {
		case t.RowRefused && c.relayed(move, ended):
			return fmt.Errorf("its reschedule was committed at %s and refused, though attempt %d ended only at %s", move.Returned, e.Attempt, ended)
		case early && c.relayed(move, claimed):
			return fmt.Errorf("attempt %d started at %s, though a reschedule to %s was committed at %s", e.Attempt, claimed, move.Due, move.Returned)
		case !early || applied < 0 || i < applied:
		case i == applied+1: // an attempt is recorded when it ends
			c.MovedInFlight++
		default:
			return fmt.Errorf("attempt %d started at %s, after the task had been moved to %s", e.Attempt, claimed, move.Due)
		}
	}
	return nil
}

// relayed reports whether a row must have been applied by a time. After an outage of the
// store the relay and the overdue tasks start together, and either may take 5 s.
func (c *checker) relayed(row *history.Call, by history.Time) bool {
	from := by.Add(-relayedWithin)
	return row.Returned <= from && !slices.ContainsFunc([]spans{c.storeDown, c.shardDown, c.overloads}, func(outages spans) bool {
		return outages.touch(from.Add(-Promised), by)
	})
}
