package task

import "time"

// A snooze that asks for less than minSnooze is empty. A receiver that keeps
// giving those would spin, so after freeSnoozes in a row they back off exponentially.
const (
	minSnooze        = 100 * time.Millisecond
	freeSnoozes      = 5
	snoozeDoublings  = 6
	longestBackedOff = time.Second << snoozeDoublings
)

// snoozeEnd returns when a running task's snooze ends, and how many empty ones in a row that makes.
func (t *Task) snoozeEnd(asked When, now Millis) (end Millis, empty int) {
	if end = now.Add(minSnooze); asked.From(now) >= end {
		return asked.From(now), 0
	}
	if empty = 1; len(t.History) > 0 {
		empty += t.History[len(t.History)-1].EmptySnoozes
	}
	if empty > freeSnoozes {
		// From the attempt's start, so that a receiver which does its waiting inside the call is not slowed.
		backoff := time.Second << min(empty-freeSnoozes-1, snoozeDoublings)
		if t.StartedAt.Add(backoff) <= end {
			return end, freeSnoozes
		}
		end = t.StartedAt.Add(backoff)
	}
	return end, empty
}

// SnoozesForNothing reports whether the task's latest snooze was empty, and has been made longer.
func (t *Task) SnoozesForNothing() bool {
	return len(t.History) > 0 && t.History[len(t.History)-1].EmptySnoozes > freeSnoozes
}
