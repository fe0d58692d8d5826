// Package worker is the worker's side of a pull queue, for the Go client and
// the command line: it leases tasks, keeps their leases alive, and says how they ended.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// DefaultTaskTimeout is the TaskTimeout of a user who gives none.
const DefaultTaskTimeout = time.Hour

const (
	// A lease call asks to wait for idleWait. For busyFor after the start, a task or a failure it asks for only
	// busyWait, so that a node that is frozen, or cut off from its store, is soon left for another.
	idleWait = 20 * time.Second
	busyWait = time.Second
	busyFor  = 10 * time.Second
	// lastReply is how long a stopping worker listens for tasks that may be on their way to it.
	lastReply  = 500 * time.Millisecond
	retryAfter = 250 * time.Millisecond
)

// ErrLeaseLost ends a handler's context when its task is no longer this worker's.
var ErrLeaseLost = errors.New("delayd: the lease was lost")

// ErrTaskTimeout ends a handler's context when it has run for the worker's TaskTimeout.
var ErrTaskTimeout = errors.New("delayd: the task timed out")

// Snooze is a handler's error for "not yet".
type Snooze struct {
	For   time.Duration
	Until time.Time // if not zero, For is ignored
}

func (Snooze) Error() string { return "not yet" }

// Never is a handler's error for a task that no retry could help.
type Never struct{ Reason error }

func (n Never) Error() string { return fmt.Sprint(cmp.Or(n.Reason, errors.New("never"))) }
func (n Never) Unwrap() error { return n.Reason }

// Worker runs Handle for each task of one queue.
type Worker struct {
	// Lease makes one call for up to most tasks.
	Lease func(ctx context.Context, most int, wait time.Duration) ([]*delaydv1.Lease, error)
	// Ack makes one call for one result.
	Ack func(context.Context, *delaydv1.AckTasksRequest_Result) error
	// Passing reports whether a call that failed so may succeed later.
	Passing func(error) bool
	Handle  func(context.Context, *delaydv1.Task) error

	Concurrency int
	StopTimeout time.Duration
	TaskTimeout time.Duration
	Log         *slog.Logger
}

// Run works until ctx ends, and then returns nil, or until a lease is refused for good.
// Either way it first lets the handlers finish; after StopTimeout it ends their contexts.
func (w *Worker) Run(ctx context.Context) error {
	var running sync.WaitGroup
	handling, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	leasing, hangUp := context.WithCancel(handling)
	defer hangUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastReply, hangUp) })()

	slots := make(chan struct{}, w.Concurrency)
	err := w.leaseLoop(ctx, leasing, slots, func(lease *delaydv1.Lease) {
		running.Go(func() {
			defer func() { <-slots }()
			w.work(handling, lease)
		})
	})
	defer time.AfterFunc(w.StopTimeout, interrupt).Stop()
	running.Wait()
	return err
}

// leaseLoop asks for as many tasks as there are free slots, and takes a slot for each that it starts.
func (w *Worker) leaseLoop(ctx, leasing context.Context, slots chan struct{}, start func(*delaydv1.Lease)) error {
	busyUntil := time.Now().Add(busyFor)
	for failing := false; ctx.Err() == nil; {
		select {
		case slots <- struct{}{}:
			<-slots
		case <-ctx.Done():
			return nil
		}
		wait := idleWait
		if time.Now().Before(busyUntil) {
			wait = busyWait
		}
		leases, err := w.Lease(leasing, min(cap(slots)-len(slots), task.MaxBatch), wait)
		if len(leases) > 0 || err != nil {
			busyUntil = time.Now().Add(busyFor)
		}
		for _, lease := range leases {
			slots <- struct{}{}
			start(lease)
		}
		switch {
		case err == nil && failing:
			w.Log.Info("leasing tasks works again")
		case err == nil || ctx.Err() != nil:
		case !w.Passing(err):
			return err
		default:
			if !failing {
				w.Log.Warn("leasing tasks failed; it will be tried again", "error", err)
			}
			loop.Sleep(ctx, retryAfter)
		}
		failing = err != nil
	}
	return nil
}
