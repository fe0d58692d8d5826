package task

import "time"

// ExpireAfter ends a task that has not succeeded so long after its due time, or after
// its latest replay, and reports whether it did. A limit of 0 is none. A running
// task must be one whose attempt has not been sent: that attempt is taken back.
func (t *Task) ExpireAfter(limit time.Duration, now Millis) bool {
	from := t.DueAt
	if at := t.latest(Replayed); at >= 0 {
		from = max(from, t.History[at].At)
	}
	if limit == 0 || t.State.Finished() || now < from.Add(limit) {
		return false
	}
	if t.State == Running {
		t.Attempts--
	}
	t.LastError = "expired: it had not succeeded within the queue's expire_after"
	t.record(Event{Type: Attempted, At: now, Result: Expired, Error: t.LastError})
	t.finish(Dead, now)
	return true
}
