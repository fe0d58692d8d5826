// Package intake makes the changes that callers ask for, whether they come
// through the API or an outbox: it checks them, commits them, then tells the backend.
//
// Each call takes a batch. An item that is refused has its own error; the
// call's error is for them all.
package intake

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/observe/metrics"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// Intake is safe for concurrent use.
type Intake struct {
	Store   *store.Store
	Backend backend.Backend
	Metrics *metrics.Metrics
	Log     *slog.Logger // only acks need it
	// OnAck, if set, is given each task whose attempt a worker has ended.
	OnAck func(*task.Task)
}

// Caller is who is asking, and what they need back.
type Caller struct {
	Actor       string // shown in the history
	WantPayload bool
}

// Schedule creates tasks, in order.
func (in *Intake) Schedule(ctx context.Context, queue string, specs []task.Spec, caller Caller) ([]store.Changed, error) {
	requests := make([]Request, len(specs))
	for i, spec := range specs {
		requests[i] = in.Scheduling(ctx, spec)
	}
	return in.Apply(ctx, queue, requests, caller)
}

// Apply makes changes, in order. Those to one task are one write.
func (in *Intake) Apply(ctx context.Context, queue string, requests []Request, caller Caller) ([]store.Changed, error) {
	if err := task.CheckQueueName("queue", queue); err != nil {
		return nil, err
	}
	results := make([]store.Changed, len(requests))
	valid := make([]store.Change, 0, len(requests))
	for i, r := range requests {
		results[i].Err, r.change.Actor = r.refusal, caller.Actor
		r.change.WantsPayload = r.change.WantsPayload || caller.WantPayload
		if r.refusal == nil {
			valid = append(valid, r.change)
		}
	}
	changed, err := in.Store.Change(ctx, queue, valid)
	if err != nil {
		return nil, err
	}
	in.Rearm(changed)
	for i, r := range requests {
		if r.refusal == nil {
			results[i], changed = changed[0], changed[1:]
			in.count(queue, r, results[i])
		}
	}
	return results, nil
}

func (in *Intake) count(queue string, r Request, c store.Changed) {
	switch {
	case c.Err != nil:
	case r.cancels:
		in.CountCancel(queue, c.After)
	case r.ends != nil && c.Wrote():
		in.showAck(queue, *r.ends, c)
	case r.change.Arms && c.Wrote():
		in.Metrics.Accepted.WithLabelValues(queue).Inc()
	}
}

// CountCancel adds the outcome of a cancel to the metrics.
func (in *Intake) CountCancel(queue string, after *task.Task) {
	in.Metrics.Cancels.WithLabelValues(queue, strings.ToLower(after.Outcome().String())).Inc()
}

// Rearm tells the backend of committed changes.
func (in *Intake) Rearm(changes []store.Changed) {
	var stale, fresh []task.Hint
	changedAgain := make(map[task.Hint]bool, len(changes))
	for _, c := range slices.Backward(changes) {
		if !c.Wrote() {
			continue
		}
		if c.Before != nil && c.Before.State.Waiting() {
			stale = append(stale, c.Before.Hint())
		}
		which := task.Hint{Queue: c.After.Queue, ID: c.After.ID}
		if c.After.State.Waiting() && !changedAgain[which] {
			fresh = append(fresh, c.After.Hint())
		}
		changedAgain[which] = true
	}
	slices.Reverse(fresh)
	if len(stale) > 0 {
		in.Backend.Disarm(stale)
	}
	if len(fresh) > 0 {
		in.Backend.Arm(fresh)
	}
}
