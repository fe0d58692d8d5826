package recurring

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// caller shows in a task's history.
var caller = intake.Caller{Actor: "schedule"}

// batch is the work on the schedules of one lease.
type batch struct {
	*Runner
	queue string
	// held loses each schedule that meets trouble. Its work is not recorded, and so is done again.
	held    []*recurrence.Schedule
	failure error
}

// occurrence is a task of a schedule, and the token that it was seen with.
type occurrence struct {
	of *recurrence.Schedule
	at task.Millis
	store.Sighting
}

func (r *Runner) work(ctx context.Context, due store.DueSchedules) (leased bool, err error) {
	held, err := r.Intake.Store.LeaseRecurring(ctx, due)
	if len(held) == 0 {
		return false, err
	}
	b := &batch{Runner: r, queue: due.QueueName, held: held}
	// A series that starts at zero lets Prometheus see its first increase.
	failures := r.Intake.Metrics.ScheduleFailures.WithLabelValues(b.queue)
	r.Intake.Metrics.CatchUps.WithLabelValues(b.queue)
	err = b.run(ctx)
	if err = cmp.Or(err, b.failure); err != nil {
		failures.Inc()
	}
	return true, err
}

func (b *batch) run(ctx context.Context) error {
	var stale, wanted []occurrence
	now, largest := b.Intake.Store.Now(), 1
	parsed := map[recurrence.Rule]recurrence.Times{}
	catchUps := b.Intake.Metrics.CatchUps.WithLabelValues(b.queue) // from zero, so that its first increase is seen
	for _, s := range slices.Clone(b.held) {
		if s.State == recurrence.Active && parsed[s.Rule] == nil {
			times, err := s.Times()
			if err != nil {
				b.drop(s, task.Refuse(task.Internal, "this node does not understand its rule (%v); put it again, or upgrade delayd", err))
				continue
			}
			parsed[s.Rule] = times
		}
		p := planFor(s, parsed[s.Rule], now)
		if p.caughtUp {
			catchUps.Inc()
		}
		for _, times := range p.withdraw {
			var err error
			if stale, err = b.gather(ctx, s, times, stale); err != nil {
				return err
			}
		}
		for _, at := range p.make {
			wanted = append(wanted, occurrence{s, at, store.Sighting{ID: task.OccurrenceID(s.Name, at)}})
		}
		largest = max(largest, len(s.Payload))
	}
	if err := b.withdraw(ctx, stale); err != nil {
		return err
	}
	for chunk := range slices.Chunk(wanted, min(task.MaxBatch, task.MaxRequest/largest)) {
		if err := b.make(ctx, chunk); err != nil {
			return err
		}
	}
	b.step()
	return b.Intake.Store.SaveRecurring(ctx, b.held)
}

// gather adds a schedule's unstarted occurrences to stale, and withdraws them whenever they fill a batch.
func (b *batch) gather(ctx context.Context, s *recurrence.Schedule, times span, stale []occurrence) ([]occurrence, error) {
	after, before := task.OccurrenceID(s.Name, times.after), s.Name+";" // the character after the colon
	if times.before != task.Forever {
		before = task.OccurrenceID(s.Name, times.before)
	}
	for {
		b.step()
		page, more, err := b.Intake.Store.Unstarted(ctx, s.Queue, after, before)
		if err != nil {
			return nil, err
		}
		for _, seen := range page {
			after = seen.ID
			_, at, ok := task.ParseOccurrenceID(seen.ID)
			if ok {
				stale = append(stale, occurrence{s, at, seen})
			}
		}
		if len(stale) >= task.MaxBatch {
			stale, err = nil, b.withdraw(ctx, stale)
		}
		if !more || err != nil {
			return stale, err
		}
	}
}

func (b *batch) withdraw(ctx context.Context, stale []occurrence) error {
	return b.fenced(ctx, stale, "withdrawn", func(o occurrence) intake.Request { return b.Intake.Withdrawing(o.ID, o.Token) })
}

func (b *batch) make(ctx context.Context, wanted []occurrence) error {
	results, err := b.apply(ctx, wanted, func(o occurrence) intake.Request { return b.Intake.Reserving(o.ID) })
	if err != nil {
		return err
	}
	var vacant []occurrence
	for i, o := range wanted {
		if t := results[i].After; t != nil && t.IsVacant() {
			o.Token = t.Token
			vacant = append(vacant, o)
		}
	}
	return b.fenced(ctx, vacant, "made", func(o occurrence) intake.Request {
		return b.Intake.Filling(task.Spec{ID: o.ID, When: task.When{At: o.at}, Payload: o.of.Payload, ContentType: o.of.ContentType}, o.Token)
	})
}

// fenced changes the occurrences whose schedules are still this node's, now that their tokens have been read.
func (b *batch) fenced(ctx context.Context, seen []occurrence, event string, request func(occurrence) intake.Request) error {
	if len(seen) == 0 || len(b.held) == 0 {
		return nil
	}
	b.step()
	names, err := b.Intake.Store.RenewRecurring(ctx, b.held)
	if err != nil {
		return err
	}
	ours := make(map[string]bool, len(names))
	for _, name := range names {
		ours[name] = true
	}
	results, err := b.apply(ctx, slices.DeleteFunc(seen, func(o occurrence) bool { return !ours[o.of.Name] }), request)
	for _, c := range results {
		if c.Err == nil && c.After.State != c.Before.State {
			b.Intake.Metrics.Occurrences.WithLabelValues(b.queue, event).Inc()
		}
	}
	return err
}

func (b *batch) apply(ctx context.Context, occurrences []occurrence, request func(occurrence) intake.Request) ([]store.Changed, error) {
	requests := make([]intake.Request, len(occurrences))
	for i, o := range occurrences {
		requests[i] = request(o)
	}
	b.step()
	results, err := b.Intake.Apply(ctx, b.queue, requests, caller)
	for i, c := range results {
		if c.Err != nil {
			b.drop(occurrences[i].of, c.Err)
		}
	}
	return results, err
}

func (b *batch) drop(s *recurrence.Schedule, cause error) {
	b.held = slices.DeleteFunc(b.held, func(other *recurrence.Schedule) bool { return other == s })
	b.failure = cmp.Or(b.failure, fmt.Errorf("queue %s, schedule %s: %w", b.queue, s.Name, cause))
}

func (r *Runner) step() {
	if r.beforeStep != nil {
		r.beforeStep()
	}
}
