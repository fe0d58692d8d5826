package check

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// durable: an accepted task is still there, has ended, and had a reason to end as it did.
func (c *checker) durable(t *history.Task) error {
	for _, call := range t.Calls {
		switch {
		case !acknowledged(call), isBulk(call):
		case call.Reply == history.Committed && call.Op == history.Reschedule && t.RowRefused: // too late, or its schedule never committed
		case t.Final == nil:
			return fmt.Errorf("its %s was acknowledged at %s, and the store has no such task", call.Op, call.Returned)
		case call.Reply == history.OK && call.Row.Key != t.Final.Key:
			return fmt.Errorf("it was acknowledged with key %s, and the store has %s", call.Row.Key, t.Final.Key)
		case call.Reply == history.Committed && call.Op == history.Reschedule && !truncated(t) &&
			!slices.ContainsFunc(events(t), func(e task.Event) bool { return e.Type == task.Rescheduled }):
			return errors.New("its reschedule left the outbox, and was neither applied nor refused")
		}
	}
	switch final := t.Final; {
	case final == nil:
	case !final.State.Finished():
		return fmt.Errorf("still %s after the drain; it was due at %s", final.State, final.DueAt)
	case final.State == task.Succeeded && !answered(t, task.Accepted):
		return errors.New("SUCCEEDED, but the receiver accepted no callback")
	case final.State == task.Cancelled && !asked(t, history.Cancel) && !asked(t, history.BulkCancel):
		return errors.New("CANCELLED, but nobody cancelled it")
	case final.State == task.Dead && !answered(t, task.Refused) && final.Attempts < c.Queues[t.Queue].MaxAttempts:
		return fmt.Errorf("DEAD after %d of %d attempts, and none was refused", final.Attempts, c.Queues[t.Queue].MaxAttempts)
	case slices.ContainsFunc(t.Callbacks, func(c history.Callback) bool { return c.Garbled }):
		return errors.New("a callback's payload was not the one that was scheduled")
	}
	return nil
}

// neverEarly: no attempt came before the time that the caller, the receiver or a backoff had set.
func neverEarly(t *history.Task) error {
	early := func(attempt int, at, due history.Time, what string) error {
		return fmt.Errorf("attempt %d came at %s, %s before %s", attempt, at, due.Sub(at), what)
	}
	for _, cb := range t.Callbacks {
		if due := max(earliest(t, cb.Attempt), cb.DueAt); cb.At < due {
			return early(cb.Attempt, cb.At, due, "it was due")
		}
		if recorded(t, cb.Attempt).Result != task.Snoozed || asked(t, history.Reschedule) {
			continue
		}
		for _, next := range t.Callbacks {
			if next.Attempt > cb.Attempt && next.At < cb.SnoozeUntil {
				return early(next.Attempt, next.At, cb.SnoozeUntil, "its snooze ended")
			}
		}
	}
	// A claim is earlier than its callback, and some have none.
	var next history.Time
	for _, e := range events(t) {
		if due := max(earliest(t, e.Attempt), next); e.Type == task.Attempted && history.At(e.At) < due {
			return early(e.Attempt, history.At(e.At), due, "its next_attempt_at")
		}
		// An attempt that an outbox's reschedule met is recorded after it. That is for staysMoved to judge.
		if !movedByOutbox(e) || history.At(e.NewTime) < next {
			next = history.At(e.NewTime)
		}
	}
	return nil
}

// earliest is the soonest that the calls allow an attempt: the least time asked for
// by a call that may have taken effect, and that no reschedule is known to have replaced.
func earliest(t *history.Task, attempt int) history.Time {
	due := history.Time(math.MaxInt64)
	for _, c := range t.Calls {
		replaces := func(later history.Call) bool {
			return later.Op == history.Reschedule && later.Reply == history.OK && later.Row.Attempts < attempt &&
				(c.Op == history.Schedule || appliedBefore(t, c, later))
		}
		if c.Due != 0 && mayHaveApplied(c) && !slices.ContainsFunc(t.Calls, replaces) {
			due = min(due, c.Due)
		}
	}
	if due == math.MaxInt64 {
		return 0 // a task that nobody scheduled fails the lifecycle
	}
	return due
}

// onceBarFaults: a repeat has the same key, and a fault or a timeout to explain it. A worker has no timeout.
func (c *checker) onceBarFaults(t *history.Task) (err error) {
	for i, cb := range t.Callbacks {
		if t.Final != nil && cb.Key != t.Final.Key {
			err = fmt.Errorf("attempt %d had key %s, and the task has %s", cb.Attempt, cb.Key, t.Final.Key)
		}
		if cb.Answer == task.Accepted && !c.troubles.touch(cb.At, cb.At.Add(c.Lease)) {
			c.CalmAccepted++
		}
		repeat := false
		for _, before := range t.Callbacks[:i] {
			if before.Answer != task.Accepted && before.Attempt != cb.Attempt {
				continue
			}
			repeat = true
			end := recorded(t, min(before.Attempt, cb.Attempt))
			if before.Attempt == cb.Attempt || end.Result == task.Accepted {
				err = fmt.Errorf("attempt %d at %s repeated attempt %d, which no fault can explain", cb.Attempt, cb.At, before.Attempt)
			} else if (c.Queues[t.Queue].Pull || !c.timedOut(end)) && !c.troubles.touch(min(before.At, cb.At), cb.Answered) {
				err = fmt.Errorf("attempt %d at %s repeated attempt %d at %s, with no fault or timeout", cb.Attempt, cb.At, before.Attempt, before.At)
			}
		}
		if repeat {
			c.Repeats++
		}
	}
	return err
}

// timedOut tells a timeout from the other ways to get no reply. An attempt's
// clock starts a moment after its timeout's.
func (c *checker) timedOut(e task.Event) bool {
	return (e.Result == task.Failed || e.Result == task.Held) && e.Status == 0 && e.TookMS >= c.Timeout.Milliseconds()*9/10
}

// currentAttempt: the store accounts for each attempt once, in order, and as the
// receiver answered it. A stale attempt that recorded its result would erase the later ones.
func currentAttempt(t *history.Task) error {
	if t.Final == nil || !t.Final.State.Finished() {
		return nil
	}
	last := 0
	for _, e := range events(t) {
		if e.Type != task.Attempted {
			continue
		}
		if e.Attempt != last+1 && (last > 0 || !truncated(t)) {
			return fmt.Errorf("the store records attempt %d after attempt %d", e.Attempt, last)
		}
		last = e.Attempt
		sent := func(cb history.Callback) bool { return cb.Attempt == e.Attempt }
		agrees := func(cb history.Callback) bool { return sent(cb) && cb.Answer == e.Result }
		switch e.Result {
		case task.Accepted, task.Snoozed, task.Refused:
			if !slices.ContainsFunc(t.Callbacks, agrees) {
				return fmt.Errorf("attempt %d is recorded as %s, which the receiver did not answer", e.Attempt, e.Result)
			}
		case task.Released:
			if slices.ContainsFunc(t.Callbacks, sent) {
				return fmt.Errorf("attempt %d is recorded as never sent, and it arrived", e.Attempt)
			}
		}
	}
	if last != t.Final.Attempts {
		return fmt.Errorf("attempt %d recorded the last result, though there were %d", last, t.Final.Attempts)
	}
	return nil
}

// effectOnce: the inbox let the receiver commit once, and did so if it accepted.
func effectOnce(t *history.Task) error {
	if t.Effects > 1 || t.Effects == 0 && answered(t, task.Accepted) {
		return fmt.Errorf("%d effects from %d callbacks", t.Effects, len(t.Callbacks))
	}
	return nil
}

// honestCancel: after PREVENTED, or a marker, there is no callback.
func (c *checker) honestCancel(t *history.Task) error {
	i := slices.IndexFunc(t.Calls, func(c history.Call) bool { return c.Outcome == task.Prevented || c.Outcome == task.NotScheduled })
	if i < 0 {
		return nil
	}
	cancel := t.Calls[i]
	if cancel.Outcome == task.Prevented {
		c.Prevented++
	}
	if len(t.Callbacks) > 0 {
		return fmt.Errorf("its cancel said %s at %s, and a callback came at %s", cancel.Outcome, cancel.Returned, t.Callbacks[0].At)
	}
	return nil
}
