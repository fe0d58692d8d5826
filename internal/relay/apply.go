package relay

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// queuesAtOnce is how many queues of one batch are written to the store together.
const queuesAtOnce = 8

// plan is one queue's share of a batch, applied in the order of its fields.
type plan struct {
	cancels, schedules, reschedules []*row
}

// plansOf sorts valid rows into plans, keeping each task's rows in order.
func plansOf(rows []*row) map[string]*plan {
	type taskKey struct{ queue, id string }
	type progress struct {
		schedule    *row
		moved, held bool
	}
	plans, tasks := map[string]*plan{}, map[taskKey]progress{}
	for _, r := range rows {
		if r.decided {
			continue
		}
		p, key := plans[r.queue], taskKey{r.queue, r.ID}
		if p == nil {
			p = &plan{}
			plans[r.queue] = p
		}
		t := tasks[key]
		switch {
		case r.op == opCancel:
			p.cancels = append(p.cancels, r)
		case t.held || r.op == opSchedule && t.moved:
			t.held = true // it would overtake the reschedule, so the rest wait for the next batch
		case r.op == opSchedule:
			if p.schedules = append(p.schedules, r); t.schedule == nil {
				t.schedule = r
			}
		default:
			p.reschedules, t.moved = append(p.reschedules, r), true
			if t.schedule != nil {
				// Or else an overdue task would fire between the two writes.
				t.schedule.When.At = max(t.schedule.When.At, r.When.At)
			}
		}
		tasks[key] = t
	}
	return plans
}

// apply decides as many rows as it can, and says why it left any waiting.
func (r *Relay) apply(ctx context.Context, rows []*row) error {
	var queues errgroup.Group
	queues.SetLimit(queuesAtOnce)
	for queue, p := range plansOf(rows) {
		queues.Go(func() error {
			err := r.step(ctx, queue, p.cancels, r.cancel)
			if err == nil {
				err = r.step(ctx, queue, p.schedules, r.schedule)
			}
			if err == nil {
				err = r.step(ctx, queue, p.reschedules, r.reschedule)
			}
			return err
		})
	}
	return queues.Wait()
}

// step makes one batch call, which returns an error for each row or one for them all.
func (r *Relay) step(ctx context.Context, queue string, rows []*row, call func(context.Context, string, []*row) ([]error, error)) error {
	if len(rows) == 0 {
		return nil
	}
	if ctx.Err() != nil {
		return errors.New("the batch grew stale before it was applied")
	}
	each, all := call(ctx, queue, rows)
	var undecided error
	for i, row := range rows {
		err := all
		if err == nil {
			err = each[i]
		}
		if row.decide(err); !row.decided {
			undecided = err
		}
	}
	return undecided
}

func (r *Relay) cancel(ctx context.Context, queue string, rows []*row) ([]error, error) {
	ids := collect(rows, func(r *row) string { return r.ID })
	results, err := r.Intake.Cancel(ctx, queue, ids, true, intake.Caller{Actor: actor})
	return collect(results, func(c store.Changed) error { return c.Err }), err
}

func (r *Relay) schedule(ctx context.Context, queue string, rows []*row) ([]error, error) {
	specs := collect(rows, func(r *row) task.Spec {
		r.RequestID = r.Key
		return r.Spec
	})
	results, err := r.Intake.Schedule(ctx, queue, specs)
	return collect(results, func(s store.Scheduled) error { return s.Err }), err
}

func (r *Relay) reschedule(ctx context.Context, queue string, rows []*row) ([]error, error) {
	moves := collect(rows, func(r *row) intake.Move {
		return intake.Move{ID: r.ID, When: r.When, RequestID: r.Key, Origin: task.Origin{Row: r.id, At: r.createdAt}}
	})
	results, err := r.Intake.Reschedule(ctx, queue, moves, intake.Caller{Actor: actor})
	return collect(results, func(c store.Changed) error { return c.Err }), err
}

func collect[In, Out any](items []In, pick func(In) Out) []Out {
	picked := make([]Out, len(items))
	for i, item := range items {
		picked[i] = pick(item)
	}
	return picked
}
