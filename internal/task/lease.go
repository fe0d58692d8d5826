package task

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// This file holds what a worker that pulls can do to the attempt that it has leased.

// Receipt names a running task's attempt. Unlike the row's nonce, it outlasts an extension of the lease.
func (t *Task) Receipt() string { return receipt(t.Attempts, t.StartedAt) }

func receipt(attempt int, startedAt Millis) string {
	return fmt.Sprintf("%d-%x", attempt, int64(startedAt))
}

// WorkerFailure is the report of a worker that says why it failed.
func WorkerFailure(text string, never bool) Report {
	r := Report{Result: Failed, Error: Excerpt(cmp.Or(text, "the worker gave no reason"))}
	if never {
		r.Result = Refused
	}
	return r
}

// Ack ends the attempt that a receipt names. It reports false if a worker has ended it already.
func (t *Task) Ack(attempt string, r Report, policy Retry, now Millis) (changed bool, err error) {
	if t.State == Running && t.Receipt() == attempt {
		r.Took = now.Sub(t.StartedAt)
		t.Conclude(r, policy, now)
		return true, nil
	}
	acked := func(e Event) bool {
		return e.Type == Attempted && receipt(e.Attempt, e.At) == attempt && e.Result == r.Result && e.Error == r.Error
	}
	if slices.ContainsFunc(t.History, acked) {
		return false, nil
	}
	return false, t.leaseLost()
}

// Extend makes the lease that a receipt names end so long from now.
func (t *Task) Extend(attempt string, length time.Duration, now Millis) error {
	if t.State != Running || t.Receipt() != attempt {
		return t.leaseLost()
	}
	t.LeaseUntil = now.Add(length)
	return nil
}

func (t *Task) leaseLost() error {
	return Refuse(LeaseLost, "receipt: is not that of a running attempt at task %q, which is %s; its lease ran out, or it was cancelled or replaced, so drop it",
		t.ID, t.State)
}

const leaseRanOut = "the lease ran out before a worker acknowledged the task"

// Abandon ends an attempt whose worker has let the lease run out. That spends a
// retry, so a task that crashes its workers ends DEAD. It reports whether the lease had run out.
func (t *Task) Abandon(policy Retry, now Millis) bool {
	if t.State != Running || t.LeaseUntil > now {
		return false
	}
	t.Conclude(Report{Result: Failed, Error: leaseRanOut, Took: t.LeaseUntil.Sub(t.StartedAt)}, policy, now)
	return true
}
