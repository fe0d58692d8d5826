package task

// This file holds the basic changes of state, but not the claim, which the store makes
// in one statement. Each works on a copy of the row; the store then writes it
// back on condition that the row's nonce is still the same.

// Outcome is what a cancel achieved. The numbers equal the API's.
type Outcome int8

// The outcomes of a cancel.
const (
	Prevented      Outcome = 1
	MaybeDelivered Outcome = 2
	Delivered      Outcome = 3
	NotScheduled   Outcome = 4
)

func (o Outcome) String() string {
	return [...]string{"UNSPECIFIED", "PREVENTED", "MAYBE_DELIVERED", "DELIVERED", "NOT_SCHEDULED"}[o]
}

// Outcome returns the answer to every cancel of a task that has had one.
func (t *Task) Outcome() Outcome {
	switch {
	case t.State == Succeeded:
		return Delivered
	case t.IsMarker():
		return NotScheduled
	case t.Attempts == 0:
		return Prevented
	default:
		return MaybeDelivered
	}
}

// Cancel ends any task that has not succeeded, and reports whether it changed.
func (t *Task) Cancel(by Cause) bool {
	_, undoable := t.Undoable()
	if undoable && t.State == Cancelled {
		// This caller may be told PREVENTED, so the bulk cancel must stay.
		t.record(by.event(CancelledBy, 0, 0))
		return true
	}
	if t.State == Succeeded || t.State == Cancelled {
		return false
	}
	if t.State == Running {
		t.record(Event{Type: Attempted, At: t.StartedAt, Attempt: t.Attempts, Result: Unknown})
	}
	t.record(by.event(CancelledBy, t.NextAttemptAt, 0))
	t.finish(Cancelled, by.At)
	return true
}

// Reschedule moves a waiting task's deadline. An outbox has no caller to refuse,
// so its rows also move a task that is running, or that an undo may bring back.
func (t *Task) Reschedule(due Millis, by Cause) error {
	fromOutbox := by.Origin != Origin{}
	switch {
	case fromOutbox && t.mayReturn():
		t.moveReturn(due, by)
	case fromOutbox && t.State == Running:
		// The attempt runs on, and retryAt keeps the next one from starting too soon.
		t.record(by.event(Rescheduled, t.NextAttemptAt, max(due, by.At)))
		t.DueAt = due
	default:
		return t.move(due, due, by)
	}
	return nil
}

// Postpone moves a waiting task's deadline and next attempt by the same amount.
func (t *Task) Postpone(amount Millis, by Cause) error {
	latest := by.At.Add(MaxDelay)
	return t.move(min(t.DueAt+amount, latest), min(t.NextAttemptAt+amount, latest), by)
}

func (t *Task) move(due, next Millis, by Cause) error {
	if !t.State.Waiting() {
		return Refuse(WrongState, "task %q is %s; only a SCHEDULED or RETRYING task can be rescheduled", t.ID, t.State)
	}
	next = max(next, by.At)
	t.record(by.event(Rescheduled, t.NextAttemptAt, next))
	t.DueAt, t.NextAttemptAt, t.Parked = due, next, false
	return nil
}

// Replay makes a dead task due now, with a new retry budget.
func (t *Task) Replay(by Cause) error {
	if t.State != Dead {
		return Refuse(WrongState, "task %q is %s; only a DEAD task can be replayed", t.ID, t.State)
	}
	t.Failures = 0
	t.retryAt(by.At)
	t.record(by.event(Replayed, 0, t.NextAttemptAt))
	return nil
}

// Conclude ends a running task's attempt, at now.
func (t *Task) Conclude(r Report, policy Retry, now Millis) {
	event := Event{
		Type: Attempted, At: t.StartedAt, Attempt: t.Attempts, TookMS: r.Took.Milliseconds(),
		Result: r.Result, Status: r.Status, Reply: r.Reply, Error: r.Error, BatchLimit: r.BatchLimit,
	}
	if r.Error != "" {
		t.LastError = r.Error
	}
	switch r.Result {
	case Accepted:
		t.finish(Succeeded, now)
	case Refused:
		t.finish(Dead, now)
	case Snoozed:
		end, empty := t.snoozeEnd(r.Snooze, now)
		t.retryAt(end)
		event.EmptySnoozes = empty
	case Failed:
		t.Failures++
		if t.Failures >= policy.MaxAttempts {
			t.finish(Dead, now)
		} else {
			t.retryAt(now.Add(policy.Backoff(t.Failures, r.RetryAfter)))
		}
	case Held:
		t.retryAt(now.Add(heldWait))
		t.Parked = r.Parks
	case Unknown, Released:
		// Not the task's fault: it keeps its budget and its place in line.
		t.retryAt(t.NextAttemptAt)
	}
	if t.State == Dead {
		event.Gist = gistOf(r.Reply, t.ID)
	}
	event.NewTime = t.NextAttemptAt
	t.record(event)
}

// EndLease ends a callback's attempt whose lease has run out. It never fails.
func (t *Task) EndLease(by Cause) (changed bool, err error) {
	if t.State != Running || t.LeaseUntil > by.At {
		return false, nil
	}
	t.Conclude(Report{Result: Unknown, Error: "the lease ran out before the attempt's result was recorded"}, Retry{}, by.At)
	return true, nil
}

// retryAt never goes before the due time, which may have moved during the last attempt.
func (t *Task) retryAt(at Millis) {
	t.State, t.NextAttemptAt, t.Parked = Retrying, max(at, t.DueAt), false
	t.FinishedAt, t.StartedAt, t.LeaseUntil = 0, 0, 0
}

func (t *Task) finish(state State, now Millis) {
	t.State, t.NextAttemptAt, t.Parked = state, 0, false
	t.FinishedAt, t.StartedAt, t.LeaseUntil = now, 0, 0
}
