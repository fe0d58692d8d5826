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

// Schedule creates tasks, in order. Most are plain inserts; the specs of an id that is to be replaced go through Apply.
func (in *Intake) Schedule(ctx context.Context, queue string, specs []task.Spec, caller Caller) ([]store.Scheduled, error) {
	if err := task.CheckQueueName("queue", queue); err != nil {
		return nil, err
	}
	replaced := map[string]bool{}
	for _, spec := range specs {
		if spec.IfExists == task.Replace {
			replaced[spec.ID] = true
		}
	}
	results := make([]store.Scheduled, len(specs))
	inserts := make([]task.Spec, 0, len(specs))
	var requests []Request
	for i, spec := range specs {
		if replaced[spec.ID] {
			requests = append(requests, in.Scheduling(ctx, spec))
			caller.WantPayload = caller.WantPayload || spec.IfExists != task.Replace
		} else if results[i].Err = in.prepare(ctx, &spec); results[i].Err == nil {
			inserts = append(inserts, spec)
		}
	}
	inserted, err := in.insert(ctx, queue, inserts)
	if err != nil {
		return nil, err
	}
	changed, err := in.Apply(ctx, queue, requests, caller)
	if err != nil {
		return nil, err
	}
	for i, spec := range specs {
		switch {
		case replaced[spec.ID]:
			c := changed[0]
			results[i], changed = store.Scheduled{Task: c.After, Created: c.After != c.Before, Err: c.Err}, changed[1:]
		case results[i].Err == nil:
			results[i], inserted = inserted[0], inserted[1:]
		}
	}
	return results, nil
}

func (in *Intake) insert(ctx context.Context, queue string, specs []task.Spec) ([]store.Scheduled, error) {
	if len(specs) == 0 {
		return nil, nil
	}
	results, err := in.Store.Schedule(ctx, queue, specs)
	if err != nil {
		return nil, err
	}
	var hints []task.Hint
	for _, r := range results {
		if r.Created {
			hints = append(hints, r.Task.Hint())
		}
	}
	in.Metrics.Accepted.WithLabelValues(queue).Add(float64(len(hints)))
	if len(hints) > 0 {
		in.Backend.Arm(hints)
	}
	return results, nil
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
		if r.refusal == nil {
			valid = append(valid, r.change)
		}
	}
	if len(valid) == 0 {
		return results, nil
	}
	changed, err := in.Store.Change(ctx, queue, valid, caller.WantPayload)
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
	case r.ends != nil && c.After != c.Before:
		in.showAck(queue, *r.ends, c)
	case r.change.Arms && c.After != c.Before:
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
		if c.After == c.Before {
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
	if len(stale) > 0 {
		in.Backend.Disarm(stale)
	}
	if len(fresh) > 0 {
		in.Backend.Arm(fresh)
	}
}
