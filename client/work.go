package client

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/worker"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// Handler does a pulled task's work. An error or a panic has the task retried; see
// also Snooze and Never. ctx continues the task's trace, and ends if the lease is lost or TaskTimeout passes.
// A task can come twice, with the same key: inbox's Worker gives it one effect.
type Handler = func(ctx context.Context, t *delaydv1.Task) error

// WorkOptions vary a worker. The zero value is fine.
type WorkOptions struct {
	// Concurrency is how many tasks are in hand at once. The default is 16.
	Concurrency int
	// StopTimeout is how long a stopping worker lets its handlers go on. It then
	// ends their contexts, and hands back the tasks that fail. The default is 30 s.
	StopTimeout time.Duration
	// TaskTimeout bounds the work on one task. It then ends the handler's
	// context, and the attempt fails. The default is one hour.
	TaskTimeout time.Duration
	// Log gets outages, panics, and each task that is cut short or whose result is lost. The default is slog's.
	Log *slog.Logger
}

// ErrLeaseLost is the context.Cause for a handler whose task was cancelled or replaced, or whose lease could not be extended.
var ErrLeaseLost = worker.ErrLeaseLost

// ErrTaskTimeout is the context.Cause for a handler that has run for its TaskTimeout.
var ErrTaskTimeout = worker.ErrTaskTimeout

// Never is a handler's error for a task that no retry could help. The task is DEAD until someone replays it.
func Never(reason error) error { return worker.Never{Reason: reason} }

// Snooze is a handler's error for "not yet". The task comes again after the delay, and spends no retry.
func Snooze(delay time.Duration) error { return worker.Snooze{For: delay} }

// SnoozeUntil is Snooze with a time.
func SnoozeUntil(t time.Time) error { return worker.Snooze{Until: t} }

// Work runs handle for each task of a pull queue, and extends a task's lease for
// as long as that takes. It outlives any outage. When ctx ends, it takes no more
// tasks, waits for its handlers, and returns nil.
func (c *Client) Work(ctx context.Context, queue string, handle Handler, options WorkOptions) error {
	if options.Concurrency < 0 || options.StopTimeout < 0 || options.TaskTimeout < 0 {
		return errors.New("delayd: Concurrency, StopTimeout or TaskTimeout is negative; leave it 0 for the default")
	}
	if err := check(queue, task.Spec{ID: "any"}); err != nil {
		return err
	}
	w := worker.Worker{
		Lease: func(ctx context.Context, most int, wait time.Duration) ([]*delaydv1.Lease, error) {
			wait = min(wait, c.timeout/2) // so that a node that has failed is left within the timeout
			return c.lease(ctx, &delaydv1.LeaseTasksRequest{Queue: queue, MaxTasks: int32(most), Wait: durationpb.New(wait)})
		},
		Ack: func(ctx context.Context, result *delaydv1.AckTasksRequest_Result) error {
			reply, err := c.acks.do(ctx, queue, result, 0)
			return cmp.Or(err, itemError(reply.GetError()))
		},
		Passing: func(err error) bool { return errors.Is(err, ErrUnavailable) },
		Handle:  handle,

		Concurrency: cmp.Or(options.Concurrency, 16),
		StopTimeout: cmp.Or(options.StopTimeout, 30*time.Second),
		TaskTimeout: cmp.Or(options.TaskTimeout, worker.DefaultTaskTimeout),
		Log:         cmp.Or(options.Log, slog.Default()).With("queue", queue),
	}
	return w.Run(ctx)
}

// lease moves on from a node that had nothing, since one that has lost its store has nothing too.
func (c *Client) lease(ctx context.Context, request *delaydv1.LeaseTasksRequest) ([]*delaydv1.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, request.Wait.AsDuration()+c.nodes.patience) // for a node that is frozen
	defer cancel()
	turn := c.nodes.current.Load()
	reply, err := c.tasks.LeaseTasks(ctx, request)
	if err == nil && len(reply.Leases) == 0 {
		c.nodes.leave(turn)
	}
	return reply.GetLeases(), err
}

func (c *Client) sendAcks(ctx context.Context, queue string, results []*delaydv1.AckTasksRequest_Result) ([]*delaydv1.AckTasksResponse_Result, error) {
	reply, err := c.tasks.AckTasks(ctx, &delaydv1.AckTasksRequest{Queue: queue, Results: results}, promptly{})
	return reply.GetResults(), err
}
