package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// undone: a bulk cancel stops what has not started, and its undo brings that back
// as it was, unless a single cancel or a replace was answered before the undo began.
func (c *checker) undone(t *history.Task) error {
	bulk, undo := done(t, history.BulkCancel), done(t, history.Undo)
	if undo == nil || bulk == nil || t.Final == nil || truncated(t) {
		return nil
	}
	hit := slices.ContainsFunc(events(t), func(e task.Event) bool { return e.Type == task.CancelledBy && e.Operation != "" })
	claimed := history.At(recorded(t, 1).At)
	cancelled := t.Final.State == task.Cancelled
	told := slices.ContainsFunc(t.Calls, func(call history.Call) bool { return call.Outcome != 0 && call.Returned < undo.Sent })
	switch {
	case claimed > bulk.Returned && (!hit || claimed.Add(time.Millisecond) < undo.Sent):
		return fmt.Errorf("the bulk cancel was done at %s, and did not stop the claim at %s", bulk.Returned, claimed)
	case !hit:
	case told && !cancelled:
		return fmt.Errorf("it was cancelled singly before the undo at %s, and is %s", undo.Sent, t.Final.State)
	case told:
		c.PassedOver++
	case cancelled && !asked(t, history.Cancel):
		return fmt.Errorf("the undo was done at %s, and left it CANCELLED", undo.Returned)
	case cancelled:
	case t.Final.DueAt != undo.Due:
		return fmt.Errorf("it was due at %s, and came back due at %s", undo.Due, t.Final.DueAt)
	default:
		c.Undone++
	}
	return nil
}

// done returns the task's operation of a kind, if that was seen to end.
func done(t *history.Task, op history.Op) *history.Call {
	at := slices.IndexFunc(t.Calls, func(c history.Call) bool { return c.Op == op && c.Reply == history.OK })
	if at < 0 {
		return nil
	}
	return &t.Calls[at]
}
