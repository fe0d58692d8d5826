// Package task is a task's life: its states, its limits, and the rules by which
// it changes. It does no I/O and imports nothing else of delayd's.
package task

import "crypto/rand"

// State is where a task is in its life. The numbers are stored, and equal the API's.
type State int8

// The states of a task.
const (
	Scheduled State = 1
	Running   State = 2
	Retrying  State = 3
	Succeeded State = 4
	Cancelled State = 5
	Dead      State = 6
)

func (s State) String() string {
	if s < Scheduled || s > Dead {
		return "UNSPECIFIED"
	}
	return [...]string{"SCHEDULED", "RUNNING", "RETRYING", "SUCCEEDED", "CANCELLED", "DEAD"}[s-1]
}

// Waiting reports whether a task in this state is waiting for an attempt.
func (s State) Waiting() bool { return s == Scheduled || s == Retrying }

// Finished reports whether a task in this state gets no further attempt by itself.
func (s State) Finished() bool { return s >= Succeeded }

// QueueNum identifies a queue. Unlike its name, it is never used again.
type QueueNum int32

// Task is one callback that is owed at a time.
type Task struct {
	Queue       QueueNum
	ID          string
	Key         string // the receiver's idempotency key
	State       State
	Payload     []byte
	ContentType string
	Traceparent string

	CreatedAt     Millis
	DueAt         Millis // as asked for; 0 on a marker
	NextAttemptAt Millis // 0 once finished
	StartedAt     Millis // of the current attempt, while Running
	LeaseUntil    Millis // while Running
	FinishedAt    Millis

	Attempts  int // claims with this key
	Failures  int // retry budget spent; a replay resets it
	LastError string
	History   []Event
	// Parked marks a Retrying task that the target turned away during an outage. It waits for the outage to end.
	Parked bool

	// Nonce is set to a new random value by every write, and the next write is
	// conditional on it. So an attempt that is no longer the current one can record nothing.
	Nonce int64

	// Unsupported says why this node must leave the row alone, or is "".
	Unsupported string
}

// Spec is a request to schedule a task.
type Spec struct {
	ID          string
	When        When
	Payload     []byte
	ContentType string
	Traceparent string
	Key         string // empty for a random one
	RequestID   string
	IfExists    IfExists
	Origin      Origin // zero unless an outbox row asks
}

// New returns the task that spec asks for.
func New(queue QueueNum, spec Spec, now Millis) Task {
	if spec.Key == "" {
		spec.Key = rand.Text()
	}
	due := spec.When.From(now)
	t := Task{
		Queue: queue, ID: spec.ID, Key: spec.Key, State: Scheduled,
		Payload: spec.Payload, ContentType: spec.ContentType, Traceparent: spec.Traceparent,
		CreatedAt: now, DueAt: due, NextAttemptAt: max(due, now),
	}
	if spec.RequestID != "" {
		t.History = []Event{{Type: Created, Request: spec.RequestID}}
	}
	return t
}

// NewMarker returns a cancelled task that holds an id against a late schedule.
func NewMarker(queue QueueNum, id string, by Cause) Task {
	t := Task{Queue: queue, ID: id, Key: rand.Text(), CreatedAt: by.At}
	t.Cancel(by)
	return t
}

// IsMarker reports whether the task was cancelled without ever being scheduled.
func (t *Task) IsMarker() bool { return t.DueAt == 0 }

// Hint returns the hint that wakes the task's next attempt.
func (t *Task) Hint() Hint { return Hint{Queue: t.Queue, ID: t.ID, At: t.NextAttemptAt} }
