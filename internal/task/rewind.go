package task

import "time"

// Rewind mends a task that was written while the store's clock was ahead by step, and reports whether it had to.
// Such a write shows by a time that has not come yet. A running task is left to its attempt.
//
// Only the times that delayd chose move back. A deadline or a snooze that someone asked for stays, since the
// row does not say whether that was for a length of time or for an instant, and to move an instant is to be early.
func (t *Task) Rewind(step time.Duration, policy Retry, now Millis) bool {
	// An occurrence that only waits for its time is left to its schedule, which is withdrawing or arming it meanwhile.
	_, _, isOccurrence := ParseOccurrenceID(t.ID)
	if t.State == Running || isOccurrence && (t.IsVacant() || t.State == Scheduled && t.NextAttemptAt == t.DueAt) {
		return false
	}
	before := [...]Millis{t.CreatedAt, t.NextAttemptAt, t.FinishedAt}
	if t.State.Waiting() {
		t.NextAttemptAt = min(t.NextAttemptAt, max(t.rewoundAttempt(step, policy, now), t.DueAt, now))
	}
	for _, written := range []*Millis{&t.CreatedAt, &t.FinishedAt} {
		if *written > now {
			*written = min(written.Add(-step), now)
		}
	}
	return before != [...]Millis{t.CreatedAt, t.NextAttemptAt, t.FinishedAt}
}

// rewoundAttempt returns when a waiting task's next attempt would be, had the clock been right.
func (t *Task) rewoundAttempt(step time.Duration, policy Retry, now Millis) Millis {
	last := Event{At: t.CreatedAt, NewTime: t.NextAttemptAt}
	if n := len(t.History); n > 0 && t.History[n-1].Type != Created {
		last = t.History[n-1]
	}
	written := last.At + Millis(last.TookMS)
	wait := last.NewTime - written
	// A short snooze may have been until an instant that seemed to be past. At worst the receiver is asked again.
	ours := wait <= 0 || last.Result == Failed || last.Result == Held || last.Result == Snoozed && wait <= Millis(longestBackedOff.Milliseconds())
	switch {
	case written > now && ours:
		return last.NewTime.Add(-step)
	case last.Error == leaseRanOut && t.NextAttemptAt > now.Add(policy.Backoff(max(t.Failures, 1), 0)+step/2):
		// The step itself cut the lease short, and the event has the lease's times. Only its wait gives it away.
		return last.NewTime.Add(-step)
	}
	return t.NextAttemptAt
}
