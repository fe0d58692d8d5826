package relay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/intake"
)

// queuesAtOnce is how many queues of one batch are written to the store together.
const queuesAtOnce = 8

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
	for queue, rows := range byQueue(slices.DeleteFunc(slices.Clone(rows), func(row *row) bool { return row.decided })) {
		queues.Go(func() error {
			changes, inserts := splitInserts(rows)
			r.change(ctx, queue, changes)
			r.change(ctx, queue, inserts)
			return nil
		})
	}
	_ = queues.Wait() // each row has its own error
	if at := slices.IndexFunc(rows, func(row *row) bool { return !row.decided }); at >= 0 {
		return rows[at].err
	}
	return nil
}

// splitInserts sets apart each schedule that is its task's only row, so that no cancel waits for those, or fails with them.
func splitInserts(rows []*row) (changes, inserts []*row) {
	rowsOf := map[string]int{}
	for _, row := range rows {
		rowsOf[row.ID]++
	}
	for _, row := range rows {
		if row.op == opSchedule && rowsOf[row.ID] == 1 {
			inserts = append(inserts, row)
		} else {
			changes = append(changes, row)
		}
	}
	return changes, inserts
}

// change applies one queue's rows in one call, in the order of their ids. So all of a task's rows become one write, and it cannot fire in between.
func (r *Relay) change(ctx context.Context, queue string, rows []*row) {
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Compare(a.id, b.id) })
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
	results, err := r.Intake.Apply(ctx, queue, requests, intake.Caller{Actor: actor})
	for i, row := range rows {
		if err != nil {
			row.decide(err)
			continue
		}
		row.decide(results[i].Err)
		row.changed = results[i].Err == nil && results[i].After.ChangedBy(row.Origin, row.Key)
	}
}
