package relay

import (
	"cmp"
	"context"
	"errors"
	"slices"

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
		schedule        *row
		moved, deferred bool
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
		case t.deferred || r.op == opSchedule && t.moved:
			t.deferred = true // it would overtake the reschedule, so the rest wait for the next batch
		case r.op == opSchedule:
			p.schedules = append(p.schedules, r)
			if t.schedule == nil {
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
			waiting := map[string]error{}
			err := r.step(ctx, queue, p.cancels, r.cancel, waiting)
			if err == nil {
				err = r.step(ctx, queue, p.schedules, r.schedule, waiting)
			}
			if err == nil {
				err = r.step(ctx, queue, p.reschedules, r.reschedule, waiting)
			}
			for _, cause := range waiting {
				err = cmp.Or(err, cause)
			}
			return err
		})
	}
	return queues.Wait()
}

// batchCall applies rows, and returns an error for each or one for them all.
type batchCall func(ctx context.Context, queue string, rows []*row) (each []error, all error)

// step makes one batch call. waiting has the tasks that have a row left undecided,
// such as a locked one, and why. Their later rows wait too, and no others.
func (r *Relay) step(ctx context.Context, queue string, rows []*row, call batchCall, waiting map[string]error) error {
	rows = slices.DeleteFunc(rows, func(r *row) bool { return waiting[r.ID] != nil })
	if len(rows) == 0 {
		return nil
	}
	if ctx.Err() != nil {
		return errors.New("the batch grew stale before it was applied")
	}
	each, all := call(ctx, queue, rows)
	for i, row := range rows {
		err := all
		if err == nil {
			err = each[i]
		}
		row.decide(err)
		if !row.decided {
			waiting[row.ID] = err
		}
	}
	if !rows[0].decided {
		return all
	}
	return nil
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
