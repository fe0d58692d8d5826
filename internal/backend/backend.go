// Package backend is the seam between the engine and whatever wakes its tasks.
// Below it are the two lesser backends, and the parts that backends share.
package backend

import (
	"context"

	"github.com/delayd/delayd/internal/task"
)

// Backend wakes tasks when they are due.
type Backend interface {
	// Arm takes hints whose rows have been committed. It never blocks and does
	// not keep the slice. It works without Run, which API-only nodes do not call.
	Arm(hints []task.Hint)
	// Disarm, likewise, takes hints that are no longer wanted. It may ignore them.
	Disarm(hints []task.Hint)
	// Run passes hints to wake as they fall due, earliest first, until ctx ends.
	// It outlives any outage. wake never blocks and does not keep the slice.
	Run(ctx context.Context, wake func([]task.Hint))
	// Err says why the backend cannot wake tasks just now, or is nil.
	Err() error
	// Close releases the backend, after Run has returned.
	Close() error
}

// DueSource is what a backend may know of the store.
type DueSource interface {
	// Now estimates the store's clock without a round trip. It may jump.
	Now() task.Millis
	// Deployment names this store, so that several can share a Redis or a broker.
	Deployment() string
	// ActiveQueues returns the queues that exist and are not paused.
	ActiveQueues(ctx context.Context) ([]task.QueueNum, error)
	// AwakeQueues leaves out, of those, queues that had nothing due in the next 10 s, as of a second ago.
	AwakeQueues(ctx context.Context) ([]task.QueueNum, error)
	// Waiting returns up to limit of a queue's waiting tasks, in due order,
	// that come after the cursor and are due by until. It is one index range read.
	Waiting(ctx context.Context, queue task.QueueNum, after task.Cursor, until task.Millis, limit int) ([]task.Hint, error)
}
