package task

import (
	"context"
	"math"
)

// Hint says that a task may be due at a time. It is only a hint: the store's
// row decides, so a backend may lose it, repeat it or deliver it at the wrong time.
type Hint struct {
	Queue QueueNum
	// ID is empty in a backlog hint, which stands for all of the queue's tasks
	// from At until now. The dispatcher then reads those from the store.
	ID string
	At Millis
}

// Backend wakes tasks when they are due.
type Backend interface {
	// Arm takes hints whose rows have been committed. It never blocks and does
	// not keep the slice. It works without Run, which API-only nodes do not call.
	Arm(hints []Hint)
	// Disarm, likewise, takes hints that are no longer wanted. It may ignore them.
	Disarm(hints []Hint)
	// Run passes hints to wake as they fall due, earliest first, until ctx ends.
	// It outlives any outage. wake never blocks and does not keep the slice.
	Run(ctx context.Context, wake func([]Hint))
	// Err says why the backend cannot wake tasks just now, or is nil.
	Err() error
	// Close releases the backend, after Run has returned.
	Close() error
}

// DueSource is what a backend may know of the store.
type DueSource interface {
	// Now estimates the store's clock without a round trip. It may jump.
	Now() Millis
	// Deployment names this store, so that several can share a Redis or a broker.
	Deployment() string
	// ActiveQueues returns the queues that exist and are not paused.
	ActiveQueues(ctx context.Context) ([]QueueNum, error)
	// Waiting returns up to limit of a queue's waiting tasks, in due order,
	// that come after the cursor and are due by until. It is one index range read.
	Waiting(ctx context.Context, queue QueueNum, after Cursor, until Millis, limit int) ([]Hint, error)
}

// Forever is later than every task.
const Forever Millis = math.MaxInt64

// Cursor is a place in a queue's due order: by time, then by id.
// Cursor{At: t} comes just before the tasks that are due at t.
type Cursor struct {
	At Millis
	ID string
}

// Cursor returns the place of h, to read on from.
func (h Hint) Cursor() Cursor { return Cursor{At: h.At, ID: h.ID} }

// Before reports whether c comes before other.
func (c Cursor) Before(other Cursor) bool {
	return c.At < other.At || c.At == other.At && c.ID < other.ID
}
