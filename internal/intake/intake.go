// Package intake makes the changes that callers ask for, whether they come
// through the API or an outbox: it checks them, commits them, then tells the backend.
//
// Each call takes a batch. An item that is refused has its own error; the
// call's error is for them all.
package intake

import (
	"cmp"
	"context"
	"strings"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/observe/metrics"
	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// Intake is safe for concurrent use.
type Intake struct {
	Store   *store.Store
	Backend backend.Backend
	Metrics *metrics.Metrics
}

// Caller is who is asking, and what they need back.
type Caller struct {
	Actor       string // shown in the history
	WantPayload bool
}

// Move is a request to reschedule a task.
type Move struct {
	ID        string
	When      task.When
	RequestID string
	Origin    task.Origin // from an outbox, whose rows may come twice or late
}

// Schedule creates tasks. One without a traceparent of its own continues ctx's trace.
func (in *Intake) Schedule(ctx context.Context, queue string, specs []task.Spec) ([]store.Scheduled, error) {
	if err := task.CheckQueueName("queue", queue); err != nil {
		return nil, err
	}
	now := in.Store.Now()
	results := make([]store.Scheduled, len(specs))
	valid := make([]task.Spec, 0, len(specs))
	for i, spec := range specs {
		if results[i].Err = spec.Check(now); results[i].Err == nil {
			spec.Traceparent = tracing.Traceparent(tracing.Continue(ctx, spec.Traceparent))
			valid = append(valid, spec)
		}
	}
	if len(valid) == 0 && len(specs) > 0 {
		return results, nil
	}
	stored, err := in.Store.Schedule(ctx, queue, valid)
	if err != nil {
		return nil, err
	}
	var hints []task.Hint
	for i := range results {
		if results[i].Err == nil {
			results[i], stored = stored[0], stored[1:]
			if results[i].Created {
				hints = append(hints, results[i].Task.Hint())
			}
		}
	}
	in.Metrics.Accepted.WithLabelValues(queue).Add(float64(len(hints)))
	if len(hints) > 0 {
		in.Backend.Arm(hints)
	}
	return results, nil
}

// Cancel cancels tasks. Each outcome is that of the task after it.
func (in *Intake) Cancel(ctx context.Context, queue string, ids []string, allowMissing bool, caller Caller) ([]store.Changed, error) {
	changes := make([]store.Change, len(ids))
	for i, id := range ids {
		changes[i] = store.Change{ID: id, OrMarker: allowMissing, Apply: func(t *task.Task, by task.Cause) (bool, error) {
			return t.Cancel(by), nil
		}}
	}
	results, err := in.change(ctx, queue, changes, make([]store.Changed, len(ids)), caller)
	for _, r := range results {
		if r.Err == nil {
			in.CountCancel(queue, r.After)
		}
	}
	return results, err
}

// CountCancel adds the outcome of a cancel to the metrics.
func (in *Intake) CountCancel(queue string, after *task.Task) {
	in.Metrics.Cancels.WithLabelValues(queue, strings.ToLower(after.Outcome().String())).Inc()
}

// Reschedule moves waiting tasks.
func (in *Intake) Reschedule(ctx context.Context, queue string, moves []Move, caller Caller) ([]store.Changed, error) {
	now := in.Store.Now()
	changes, results := make([]store.Change, len(moves)), make([]store.Changed, len(moves))
	for i, move := range moves {
		results[i].Err = move.When.Check(now)
		changes[i] = store.Change{ID: move.ID, Request: move.RequestID, Apply: func(t *task.Task, by task.Cause) (bool, error) {
			if t.HasHad(task.Rescheduled, by.Request) || t.Outdates(move.Origin) {
				return false, nil
			}
			by.Origin = move.Origin
			return true, t.Reschedule(move.When.From(by.At), by)
		}}
	}
	return in.change(ctx, queue, changes, results, caller)
}

// Replay tries a dead task again.
func (in *Intake) Replay(ctx context.Context, queue, id, requestID string, caller Caller) ([]store.Changed, error) {
	replay := store.Change{ID: id, Request: requestID, Apply: func(t *task.Task, by task.Cause) (bool, error) {
		if t.HasHad(task.Replayed, by.Request) {
			return false, nil
		}
		return true, t.Replay(by)
	}}
	return in.change(ctx, queue, []store.Change{replay}, make([]store.Changed, 1), caller)
}

// change applies the changes whose results hold no error yet, and fills those results in.
func (in *Intake) change(ctx context.Context, queue string, changes []store.Change, results []store.Changed, caller Caller) ([]store.Changed, error) {
	if err := task.CheckQueueName("queue", queue); err != nil {
		return nil, err
	}
	valid := make([]store.Change, 0, len(changes))
	for i, change := range changes {
		if err := cmp.Or(task.CheckID("id", change.ID), task.CheckOptionalID("request_id", change.Request)); err != nil {
			results[i].Err = err
		} else if results[i].Err == nil {
			change.Actor = caller.Actor
			valid = append(valid, change)
		}
	}
	if len(valid) == 0 && len(changes) > 0 {
		return results, nil
	}
	changed, err := in.Store.Change(ctx, queue, valid, caller.WantPayload)
	if err != nil {
		return nil, err
	}
	in.Rearm(changed)
	for i := range results {
		if results[i].Err == nil {
			results[i], changed = changed[0], changed[1:]
		}
	}
	return results, nil
}

// Rearm tells the backend of committed changes.
func (in *Intake) Rearm(changes []store.Changed) {
	var stale, fresh []task.Hint
	for _, c := range changes {
		if c.After == c.Before {
			continue
		}
		if c.Before.State.Waiting() {
			stale = append(stale, c.Before.Hint())
		}
		if c.After.State.Waiting() {
			fresh = append(fresh, c.After.Hint())
		}
	}
	if len(stale) > 0 {
		in.Backend.Disarm(stale)
	}
	if len(fresh) > 0 {
		in.Backend.Arm(fresh)
	}
}
