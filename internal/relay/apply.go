package relay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/task"
)

const (
	// queuesAtOnce is how many queues of one batch are written to the store together.
	queuesAtOnce = 8
	// comparedAtOnce is how many tasks' stored payloads one call may read.
	comparedAtOnce = 100
)

// plan is one queue's share of a batch. All of a task's rows are in one call,
// in the order of their ids, and so become one write: it cannot fire in between.
type plan struct {
	changes  []*row   // of the tasks that have no schedule among their rows
	compared [][]*row // by task: a schedule among other rows, which needs the stored payload
	inserts  []*row   // a schedule that is its task's only row
}

func plansOf(rows []*row) map[string]*plan {
	type taskKey struct{ queue, id string }
	byTask := map[taskKey][]*row{}
	for _, r := range rows {
		if !r.decided {
			key := taskKey{r.queue, r.ID}
			byTask[key] = append(byTask[key], r)
		}
	}
	plans := map[string]*plan{}
	for key, rows := range byTask {
		p := cmp.Or(plans[key.queue], &plan{})
		plans[key.queue] = p
		slices.SortFunc(rows, func(a, b *row) int { return cmp.Compare(a.id, b.id) })
		switch {
		case !slices.ContainsFunc(rows, func(r *row) bool { return r.op == opSchedule }):
			p.changes = append(p.changes, rows...)
		case len(rows) > 1:
			p.compared = append(p.compared, rows)
		default:
			p.inserts = append(p.inserts, rows...)
		}
	}
	return plans
}

// apply decides as many rows as it can, and says why it left any waiting.
func (r *Relay) apply(ctx context.Context, rows []*row) error {
	if ctx.Err() != nil {
		return errors.New("the batch grew stale before it was applied")
	}
	if err := r.refuseOutdated(ctx, rows); err != nil {
		return err
	}
	var queues errgroup.Group
	queues.SetLimit(queuesAtOnce)
	for queue, p := range plansOf(rows) {
		queues.Go(func() error {
			err := r.change(ctx, queue, p.changes, false)
			for tasks := range slices.Chunk(p.compared, comparedAtOnce) {
				if err == nil {
					err = r.change(ctx, queue, slices.Concat(tasks...), true)
				}
			}
			if err == nil {
				err = r.insert(ctx, queue, p.inserts)
			}
			return err
		})
	}
	err := queues.Wait()
	for _, row := range rows {
		if !row.decided {
			err = cmp.Or(err, row.err)
		}
	}
	return err
}

func (r *Relay) change(ctx context.Context, queue string, rows []*row, wantPayload bool) error {
	requests := make([]intake.Request, len(rows))
	for i, row := range rows {
		switch row.op {
		case opCancel:
			requests[i] = r.Intake.Cancelling(row.ID, true, row.Origin)
		case opReschedule:
			requests[i] = r.Intake.Moving(intake.Move{ID: row.ID, When: row.When, RequestID: row.RequestID, Origin: row.Origin})
		default:
			requests[i] = r.Intake.Scheduling(ctx, row.Spec)
		}
	}
	results, err := r.Intake.Apply(ctx, queue, requests, intake.Caller{Actor: actor, WantPayload: wantPayload})
	return decideAll(rows, err, func(i int) (*task.Task, error) { return results[i].After, results[i].Err })
}

func (r *Relay) insert(ctx context.Context, queue string, rows []*row) error {
	specs := make([]task.Spec, len(rows))
	for i, row := range rows {
		specs[i] = row.Spec
	}
	results, err := r.Intake.Schedule(ctx, queue, specs, intake.Caller{Actor: actor})
	return decideAll(rows, err, func(i int) (*task.Task, error) { return results[i].Task, results[i].Err })
}

// decideAll gives each row its result, or else the error of the whole call. It returns that error if the rows must wait.
func decideAll(rows []*row, all error, result func(int) (*task.Task, error)) error {
	for i, row := range rows {
		if all != nil {
			row.decide(all)
			continue
		}
		after, err := result(i)
		row.decide(err)
		row.changed = err == nil && after.ChangedBy(row.Origin, row.Key)
	}
	if len(rows) > 0 && !rows[0].decided {
		return all
	}
	return nil
}
