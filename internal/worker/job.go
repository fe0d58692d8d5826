package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	// A job that outlasts firstExtension has its lease extended by at least minExtension, so that it survives
	// a restart of the only node. In return, the job of a worker that crashes waits that long for its retry.
	firstExtension = time.Second
	minExtension   = 30 * time.Second
	// timeoutGrace is how long a handler that has timed out may take to return, before its attempt fails without it.
	timeoutGrace = 5 * time.Second
)

// work runs the handler, keeps the lease meanwhile, and sends the result.
func (w *Worker) work(ctx context.Context, lease *delaydv1.Lease) {
	trace := propagation.MapCarrier{"traceparent": lease.Task.GetTraceparent()}
	handling, end := context.WithCancelCause(propagation.TraceContext{}.Extract(ctx, trace))
	defer end(nil)
	handling, cancel := context.WithTimeoutCause(handling, w.TaskTimeout, ErrTaskTimeout)
	defer cancel()

	leased, length := time.Now(), lease.Timeout.AsDuration()
	keeping, letGo := context.WithCancel(context.Background())
	defer time.AfterFunc(min(firstExtension, length/3), func() {
		if err := w.keep(keeping, lease, leased.Add(length)); keeping.Err() == nil {
			w.Log.Warn("a task's lease is lost, so its work is stopped", "id", lease.Task.Id, "error", err)
			end(ErrLeaseLost)
		}
	}).Stop()

	var once sync.Once
	finish := func(err error) {
		once.Do(func() {
			letGo()
			w.report(lease, w.verdict(handling, lease.Task, err))
		})
	}
	defer time.AfterFunc(max(w.TaskTimeout, w.TaskTimeout+timeoutGrace), func() { // the sum may overflow
		w.Log.Error("a handler ignores the end of its context, and keeps its slot until it returns", "id", lease.Task.Id)
		finish(ErrTaskTimeout)
	}).Stop()
	finish(w.handle(handling, lease.Task))
}

func (w *Worker) handle(ctx context.Context, t *delaydv1.Task) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			w.Log.Error("a handler panicked", "id", t.Id, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return w.Handle(ctx, t)
}

// keep extends a lease until ctx ends, the lease runs out or a node refuses, and returns which.
func (w *Worker) keep(ctx context.Context, lease *delaydv1.Lease, expires time.Time) error {
	extend := &delaydv1.AckTasksRequest_Result{Id: lease.Task.Id, Receipt: lease.Receipt, Extend: durationpb.New(extensionOf(lease))}
	for failing := false; ; {
		sent, pause := time.Now(), retryAfter
		try, cancel := context.WithDeadline(ctx, expires)
		err := w.Ack(try, extend)
		cancel()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			expires, pause = sent.Add(extensionOf(lease)), lease.Timeout.AsDuration()/3
			if failing {
				w.Log.Info("a task's lease is extended again", "id", lease.Task.Id)
			}
		case time.Until(expires) < retryAfter:
			return fmt.Errorf("no node extended it in time: %w", err)
		case !w.Passing(err):
			return err
		case !failing:
			w.Log.Warn("extending a task's lease failed; it will be tried again while the lease lasts",
				"id", lease.Task.Id, "left", time.Until(expires).Round(time.Second), "error", err)
		}
		failing = err != nil
		if !loop.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func extensionOf(lease *delaydv1.Lease) time.Duration {
	return max(lease.Timeout.AsDuration(), minExtension)
}

// verdict returns a handler's error or, if the worker cut the handler short, what that means for the task.
func (w *Worker) verdict(handling context.Context, t *delaydv1.Task, err error) error {
	switch cause := context.Cause(handling); {
	case err == nil || cause == nil:
		return err
	case errors.Is(cause, ErrTaskTimeout):
		w.Log.Warn("a task has timed out, so its attempt fails", "id", t.Id, "limit", w.TaskTimeout, "error", err)
		return fmt.Errorf("the worker's task timeout of %s passed", task.FormatDuration(w.TaskTimeout))
	case !errors.Is(cause, ErrLeaseLost): // which has been logged
		w.Log.Warn("a task was cut short by the stop, and is handed back", "id", t.Id)
	}
	return Snooze{} // it is no fault of the task's
}

// report keeps trying for as long as the lease may last. It outlives a stop, so that work that was done is not done again.
func (w *Worker) report(lease *delaydv1.Lease, verdict error) {
	ctx, cancel := context.WithTimeout(context.Background(), extensionOf(lease))
	defer cancel()
	result := resultOf(lease, verdict)
	err := w.Ack(ctx, result)
	for err != nil && w.Passing(err) && loop.Sleep(ctx, retryAfter) {
		err = w.Ack(ctx, result)
	}
	if err != nil {
		w.Log.Warn("a task's result was not recorded", "id", lease.Task.Id, "error", err)
	}
}

func resultOf(lease *delaydv1.Lease, err error) *delaydv1.AckTasksRequest_Result {
	result := &delaydv1.AckTasksRequest_Result{Id: lease.Task.Id, Receipt: lease.Receipt}
	switch later, snoozed := errors.AsType[Snooze](err); {
	case snoozed && later.Until.After(time.Now()):
		result.SnoozeUntil = timestamppb.New(later.Until)
	case snoozed:
		result.SnoozeFor = durationpb.New(max(later.For, 0))
	case err != nil:
		result.Error = new(task.Excerpt(err.Error()))
		_, result.Never = errors.AsType[Never](err)
	}
	return result
}
