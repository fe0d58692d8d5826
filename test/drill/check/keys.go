package check

import (
	"cmp"
	"errors"
	"slices"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// The promises are about keys, and a replace gives an id a second one. So most checks see such an
// id as two tasks: one that the replace cancelled, and one that it scheduled.

// newKey returns the key that a replace gave the task, if the store holds that replace's payload.
func newKey(t *history.Task) string {
	if t.Final == nil || t.Final.Payload != history.Replacement {
		return ""
	}
	return t.Final.Key
}

// byKey returns a task for each key that an id has had.
func byKey(t *history.Task) []*history.Task {
	key := newKey(t)
	if key == "" {
		return []*history.Task{t}
	}
	old := &history.Task{Queue: t.Queue, ID: t.ID + " (old key)", Effects: t.Effects}
	fresh := &history.Task{Queue: t.Queue, ID: t.ID + " (new key)", Effects: t.ReplacedEffects, Final: new(*t.Final)}
	for _, cb := range t.Callbacks {
		owner := old
		if cb.Key == key {
			owner = fresh
		}
		owner.Callbacks = append(owner.Callbacks, cb)
	}
	at := slices.IndexFunc(t.Final.Events, func(e task.Event) bool { return e.Type == task.Replaced })
	if at >= 0 {
		fresh.Final.Events = t.Final.Events[at+1:]
		old.Final = ended(t, t.Final.Events[:at], t.Final.Events[at].Outcome, old.Callbacks)
	} else if truncated(t) {
		old.Final = ended(t, nil, 0, old.Callbacks)
	}
	shareCalls(t, old, fresh)
	// A replace that found no task has no outcome, and a bulk call says nothing of any one task.
	sawOld := func(c history.Call) bool {
		return c.Reply == history.OK && !isBulk(c) && (c.Op != history.Cancel || c.Outcome != 0)
	}
	if old.Final == nil && len(old.Callbacks) == 0 && !slices.ContainsFunc(old.Calls, sawOld) {
		return []*history.Task{fresh} // the schedule never came, or the replace overtook it, so there was one key
	}
	return []*history.Task{old, fresh}
}

// ended returns the old key's row as the replace found it. Its CreatedAt is lost.
func ended(t *history.Task, events []task.Event, outcome task.Outcome, callbacks []history.Callback) *history.Stored {
	row := &history.Stored{Row: history.Row{State: task.Cancelled}, Events: events, Truncated: truncated(t)}
	if outcome == task.Delivered {
		row.State = task.Succeeded
	}
	for _, c := range t.Calls {
		if c.Row.Key != newKey(t) {
			row.Key = cmp.Or(row.Key, c.Row.Key)
		}
	}
	for _, e := range events {
		row.Attempts = max(row.Attempts, e.Attempt)
	}
	for _, cb := range callbacks {
		row.Key, row.DueAt = cmp.Or(row.Key, cb.Key), cb.DueAt
		if !row.Truncated {
			row.Attempts = max(row.Attempts, cb.Attempt)
		}
	}
	return row
}

// shareCalls gives each key the calls that may have reached it.
func shareCalls(t, old, fresh *history.Task) {
	sent := false // the replace
	for _, c := range t.Calls {
		var toOld, toFresh bool
		switch {
		case c.Op == history.Replace:
			sent = true
			scheduled, cancelled := c, c
			scheduled.Op, scheduled.Outcome = history.Schedule, 0
			cancelled.Op, cancelled.Due = history.Cancel, 0
			if old.Final != nil {
				cancelled.Row = old.Final.Row
			}
			old.Calls, fresh.Calls = append(old.Calls, cancelled), append(fresh.Calls, scheduled)
		case isBulk(c):
			toOld = true
		case !sent:
			// A cancel names the id, so one that is still on its way can end the new key. The outbox's rows keep their order.
			toOld, toFresh = true, c.Op == history.Cancel && c.Reply == history.NoReply && !c.Outbox
		case c.Reply == history.OK:
			toOld, toFresh = c.Row.Key != fresh.Final.Key, c.Row.Key == fresh.Final.Key
		default:
			toOld, toFresh = true, true
		}
		if toOld {
			old.Calls = append(old.Calls, c)
		}
		if toFresh {
			fresh.Calls = append(fresh.Calls, c)
		}
	}
}

func isBulk(c history.Call) bool { return c.Op == history.BulkCancel || c.Op == history.Undo }

// replaced: an accepted replace is stored, with a key of its own, and each key is sent with its own payload.
func (c *checker) replaced(t *history.Task) error {
	key := newKey(t)
	if key != "" {
		c.Replaced++
	}
	for i, call := range t.Calls {
		switch {
		case call.Op != history.Replace || !acknowledged(call):
		case key == "":
			return errors.New("its replace was acknowledged, and the store does not have that payload")
		case slices.ContainsFunc(t.Calls[:i], func(before history.Call) bool { return before.Op == history.Schedule && before.Row.Key == key }):
			return errors.New("its replace kept the key")
		}
	}
	for _, cb := range t.Callbacks {
		if cb.Payload != "" && (cb.Payload == history.Replacement) != (cb.Key == key) {
			return errors.New("a callback had one key and the other's payload")
		}
	}
	return nil
}
