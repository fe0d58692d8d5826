package task

import (
	"context"
	"strings"
	"time"
)

const (
	// LeaseMargin is how much longer than the queue's timeout a claim lasts.
	LeaseMargin = 5 * time.Second

	// heldWait gives other tasks time to show whether the target is down, before a held one is tried again.
	heldWait = time.Second
	// excerptSize bounds a reply or an error in a task's row.
	excerptSize = 256
)

// Target delivers one queue's tasks.
type Target interface {
	// Deliver makes one attempt, and returns by the time ctx ends.
	Deliver(ctx context.Context, a Attempt) Report
	// Close releases the target's connections, once no attempt is in flight.
	Close()
}

// BatchTarget is a Target that can also carry many tasks in one request.
type BatchTarget interface {
	Target
	// DeliverBatch makes one request for all the attempts, and returns by the time ctx ends.
	DeliverBatch(ctx context.Context, attempts []Attempt) BatchReport
}

// BatchReport is the account of one request for a batch.
type BatchReport struct {
	// Named holds the results that the reply gave, by the task's key.
	Named map[string]Report
	// Rest is the report for every other task. It is never a success.
	Rest Report
}

// Attempt is what a target sends.
type Attempt struct {
	Task        *Task
	Now         Millis
	Traceparent string
}

// Result is how an attempt ended. The numbers are stored, and equal the API's.
type Result int8

// The results of an attempt. A target reports only the first four.
const (
	Accepted Result = 1
	Failed   Result = 2
	Snoozed  Result = 3 // "not yet"
	Refused  Result = 4 // "never"
	Held     Result = 5 // failed through no known fault of its own: in an outage, or with its whole batch
	Unknown  Result = 6 // the lease ran out, or a cancel or a replace came before the result
	Released Result = 7 // claimed, but never sent
	Expired  Result = 8 // past the queue's expire_after
)

func (r Result) String() string {
	return [...]string{"", "succeeded", "failed", "snoozed", "refused", "held", "unknown", "released", "expired"}[r]
}

// Report is the account of one attempt.
type Report struct {
	Result Result
	Status int    // the HTTP status, if any
	Reply  string // an Excerpt of the reply
	// Error is an Excerpt of why it failed. Dead tasks are grouped by it, so it
	// leaves out what differs between tasks that failed alike.
	Error string
	// Unavailable marks a failure that speaks of the target, not of the task.
	Unavailable bool
	// Unreachable marks an Unavailable failure in which no connection was made, so the target saw nothing of the task.
	Unreachable bool
	// Parks marks a Held result that is to wait for the end of the outage.
	Parks bool
	// BatchLimit is the most tasks that the task's next request may carry, or 0 for any number.
	BatchLimit int
	RetryAfter time.Duration
	Snooze     When
	Took       time.Duration
}

// Excerpt returns the start of any bytes as valid UTF-8.
func Excerpt(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), excerptSize)], "\uFFFD")
	// Replacements are longer than what they replace.
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), excerptSize)], ""))
}
