package intake

import (
	"cmp"
	"context"
	"time"

	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// Request is one change to one task, checked and ready for Apply.
type Request struct {
	change  store.Change
	refusal error
	cancels bool
	ends    *task.Report // of the attempt that it acknowledges
}

// Move is a request to reschedule a task.
type Move struct {
	ID        string
	When      task.When
	By        time.Duration // if not 0, added to the task's time in place of When
	IfNextAt  task.Millis   // if not 0, the time of the next attempt that the task must have
	RequestID string
	Origin    task.Origin // from an outbox, whose rows may come twice or late
}

func newRequest(change store.Change, refusal error) Request {
	return Request{change: change, refusal: cmp.Or(task.CheckID("id", change.ID), task.CheckOptionalID("request_id", change.Request), refusal)}
}

// Scheduling asks for a task. One without a traceparent of its own continues ctx's trace.
func (in *Intake) Scheduling(ctx context.Context, spec task.Spec) Request {
	spec.Traceparent = tracing.Traceparent(tracing.Continue(ctx, spec.Traceparent))
	return Request{change: store.Scheduling(&spec), refusal: spec.Check(in.Store.Now())}
}

// Cancelling asks for a cancel. With allowMissing, an unknown id gets a marker.
func (in *Intake) Cancelling(id string, allowMissing bool, origin task.Origin) Request {
	r := newRequest(store.Change{ID: id, Origin: origin, Apply: func(t *task.Task, by task.Cause) (bool, error) {
		return t.CancelInOrder(by), nil
	}}, nil)
	if allowMissing {
		r.change.Missing = func(queue task.QueueNum, by task.Cause) task.Task { return task.NewMarker(queue, id, by) }
	}
	r.cancels = true
	return r
}

// Moving asks for a waiting task to be moved.
func (in *Intake) Moving(move Move) Request {
	return newRequest(store.Change{ID: move.ID, Request: move.RequestID, Origin: move.Origin, Apply: func(t *task.Task, by task.Cause) (bool, error) {
		switch {
		case t.HasHad(task.Rescheduled, by.Request):
			return false, nil
		case move.IfNextAt != 0 && t.State.Waiting() && t.NextAttemptAt != move.IfNextAt:
			return false, task.Refuse(task.TaskChanged, "if_next_attempt_at: task %q is now waiting for another time; get it again, and redo the change", t.ID)
		case move.By != 0:
			return true, t.Postpone(task.Millis(0).Add(move.By), by)
		default:
			return t.RescheduleInOrder(move.When.From(by.At), by)
		}
	}}, move.When.Check(in.Store.Now()))
}

// Replaying asks for a dead task to be tried again.
func (in *Intake) Replaying(id, requestID string) Request {
	return newRequest(store.Change{ID: id, Request: requestID, Apply: func(t *task.Task, by task.Cause) (bool, error) {
		if t.HasHad(task.Replayed, by.Request) {
			return false, nil
		}
		return true, t.Replay(by)
	}}, nil)
}

// Ack is what a worker says of an attempt that it has leased.
type Ack struct {
	ID, Receipt string
	Report      task.Report
	Extend      time.Duration // if not 0, the attempt goes on
}

// Acking asks for an attempt to end or go on, unless the ack has a refusal already.
func (in *Intake) Acking(ack Ack, policy task.Retry, refusal error) Request {
	r := newRequest(store.Change{ID: ack.ID, Apply: func(t *task.Task, by task.Cause) (bool, error) {
		if ack.Extend != 0 {
			return true, t.Extend(ack.Receipt, ack.Extend, by.At)
		}
		return t.Ack(ack.Receipt, ack.Report, policy, by.At)
	}}, refusal)
	if ack.Extend == 0 {
		r.ends = &ack.Report
	}
	return r
}
