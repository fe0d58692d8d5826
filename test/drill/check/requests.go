package check

import (
	"fmt"
	"slices"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// request is what all the tries of one call have in common.
type request struct {
	op history.Op
	id string
}

func requestOf(c history.Call) request { return request{c.Op, c.Request} }

func (r request) String() string {
	if r.id == "" {
		return string(r.op)
	}
	return fmt.Sprintf("%s %q", r.op, r.id)
}

// requests lists each of a task's requests once.
func requests(t *history.Task) (all []request) {
	for _, c := range t.Calls {
		if !slices.Contains(all, requestOf(c)) {
			all = append(all, requestOf(c))
		}
	}
	return all
}

// appliedBefore reports whether a's request was acknowledged before b's was first sent.
func appliedBefore(t *history.Task, a, b history.Call) bool {
	began := t.Calls[slices.IndexFunc(t.Calls, func(c history.Call) bool { return requestOf(c) == requestOf(b) })].Sent
	return !truncated(t) && slices.ContainsFunc(t.Calls, func(c history.Call) bool {
		return requestOf(c) == requestOf(a) && c.Reply == history.OK && c.Returned < began
	})
}

// appliedOnce: the store records no more reschedules, replays or replaces than there were requests.
func appliedOnce(t *history.Task) error {
	if truncated(t) {
		return nil // a request is remembered only by its event
	}
	for op, kind := range map[history.Op]task.EventType{history.Reschedule: task.Rescheduled, history.Replay: task.Replayed, history.Replace: task.Replaced} {
		sent, applied := 0, 0
		for _, r := range requests(t) {
			if r.op == op {
				sent++
			}
		}
		for _, e := range events(t) {
			if e.Type == kind && e.Actor != "schedule" { // which arms an occurrence again that it withdrew while the clock was ahead
				applied++
			}
		}
		if applied > sent {
			return fmt.Errorf("the store records %d %ss, from %d requests", applied, op, sent)
		}
	}
	return nil
}

// freshAnswers: no reply is older than one that came before its call was sent, as a demoted server's would be.
func freshAnswers(t *history.Task) error {
	for _, call := range t.Calls {
		for _, before := range t.Calls {
			switch {
			case isBulk(call) || isBulk(before) || before.Reply != history.OK || before.Returned >= call.Sent:
			case call.Reply == history.NotFound:
				return fmt.Errorf("a %s at %s did not find it, after a %s had at %s", call.Op, call.Sent, before.Op, before.Returned)
			case call.Reply == history.OK && call.Row.Attempts < before.Row.Attempts:
				return fmt.Errorf("a %s at %s showed %d attempts, after a %s had shown %d", call.Op, call.Sent, call.Row.Attempts, before.Op, before.Row.Attempts)
			}
		}
	}
	return nil
}
