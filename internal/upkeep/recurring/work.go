package recurring

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// batch is the work on the schedules of one lease.
type batch struct {
	*Runner
	// held loses each schedule that meets trouble. Its work is not recorded, and so is done again.
	held    []*recurrence.Schedule
	plans   map[*recurrence.Schedule]plan
	passed  map[*recurrence.Schedule]task.Millis // the first time that a catch-up has passed over
	failure error
}

// occurrence is a task of a schedule, as it was seen.
type occurrence struct {
	of   *recurrence.Schedule
	at   task.Millis
	seen store.Sighting
}

func (r *Runner) work(ctx context.Context, due []ScheduleKey) (worked bool, err error) {
	leased, now, err := r.LeaseRecurring(ctx, due)
	if len(leased) == 0 {
		return false, err
	}
	b := &batch{Runner: r, held: slices.Clone(leased), plans: map[*recurrence.Schedule]plan{}, passed: map[*recurrence.Schedule]task.Millis{}}
	b.plan(r.up.extend(now), now)
	if err = b.run(ctx); err != nil {
		for _, s := range b.held {
			r.in.Metrics.ScheduleFailures.WithLabelValues(s.QueueName).Inc()
		}
	}
	for s, from := range b.passed {
		r.log.Warn("a schedule passed over occurrences that it had missed", "queue", s.QueueName, "schedule", s.Name,
			"from", from.String(), "before", b.plans[s].resumesAt.String())
	}
	if err = cmp.Or(err, b.failure); task.IsPassing(err) {
		// Shorten the lease, so that the work left is tried again soon after its shard or its row is free.
		_, _ = r.RenewRecurring(ctx, leased, lookEvery)
	}
	return true, err
}

func (b *batch) plan(upSince, now task.Millis) {
	calendars := map[recurrence.Rule]recurrence.Calendar{}
	for _, s := range slices.Clone(b.held) {
		// A series that starts at zero lets Prometheus see its first increase.
		b.in.Metrics.ScheduleFailures.WithLabelValues(s.QueueName)
		catchUps := b.in.Metrics.CatchUps.WithLabelValues(s.QueueName)
		if _, known := calendars[s.Rule]; !known && s.State == recurrence.Active {
			calendar, err := s.Calendar()
			if err != nil {
				b.drop(s, task.Refuse(task.Internal, "this node does not understand its rule (%v); put it again, or upgrade delayd", err))
				continue
			}
			calendars[s.Rule] = calendar
		}
		if s.Rewind(now) {
			b.complaints.Do(func() { b.log.Warn("the store's clock has gone back, so schedules start again from the present") })
		}
		p := planFor(s, calendars[s.Rule], upSince, now)
		if b.plans[s] = p; p.firstUnmade < p.resumesAt {
			b.passed[s] = p.firstUnmade
		}
		if s.CaughtUpAt == now {
			catchUps.Inc()
		}
	}
}

func (b *batch) run(ctx context.Context) (err error) {
	var stale, wanted []occurrence
	largest := 1
	for _, s := range slices.Clone(b.held) {
		if len(b.plans[s].withdraw) > 0 && !b.Whole() {
			b.drop(s, sqldb.ErrStranded) // finding what to withdraw takes every shard, and must not fail the other schedules
			continue
		}
		for _, times := range b.plans[s].withdraw {
			if stale, err = b.gather(ctx, s, times, stale); err != nil {
				return err
			}
		}
		for _, at := range b.plans[s].make {
			wanted = append(wanted, occurrence{s, at, store.Sighting{Hint: task.Hint{Queue: s.Queue, ID: task.OccurrenceID(s.Name, at)}}})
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
	return b.SaveRecurring(ctx, b.held)
}

// gather adds a schedule's unstarted occurrences to stale, and withdraws them whenever they fill a batch.
func (b *batch) gather(ctx context.Context, s *recurrence.Schedule, times span, stale []occurrence) ([]occurrence, error) {
	after, before := task.OccurrenceID(s.Name, times.after), task.AfterOccurrences(s.Name)
	if times.before != task.Forever {
		before = task.OccurrenceID(s.Name, times.before)
	}
	for {
		b.step()
		page, more, err := b.Unstarted(ctx, s.Queue, after, before)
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
	withdrawn, err := b.fenced(ctx, stale, func(o occurrence) store.Change { return intake.Withdrawing(o.seen) })
	for _, o := range withdrawn {
		b.in.Metrics.Occurrences.WithLabelValues(o.of.QueueName, "withdrawn").Inc()
		if o.at < b.plans[o.of].resumesAt {
			b.passed[o.of] = min(o.at, cmp.Or(b.passed[o.of], task.Forever))
		}
	}
	return err
}

func (b *batch) make(ctx context.Context, wanted []occurrence) error {
	results, err := b.apply(ctx, wanted, func(o occurrence) store.Change { return intake.Reserving(o.seen) })
	if err != nil {
		return err
	}
	var vacant []occurrence
	for i, o := range wanted {
		if t := results[i].After; t != nil && t.IsVacant() {
			o.seen.Nonce = t.Nonce
			vacant = append(vacant, o)
		}
	}
	made, err := b.fenced(ctx, vacant, func(o occurrence) store.Change {
		return intake.Filling(o.seen, task.Spec{ID: o.seen.ID, When: task.When{At: o.at}, Payload: o.of.Payload, ContentType: o.of.ContentType})
	})
	for _, o := range made {
		b.in.Metrics.Occurrences.WithLabelValues(o.of.QueueName, "made").Inc()
		b.in.Metrics.Accepted.WithLabelValues(o.of.QueueName).Inc()
	}
	return err
}

// fenced changes the occurrences whose schedules are still this node's, now that their nonces have been read.
// It returns those whose state it changed.
func (b *batch) fenced(ctx context.Context, seen []occurrence, change func(occurrence) store.Change) (changed []occurrence, err error) {
	if len(seen) == 0 || len(b.held) == 0 {
		return nil, nil
	}
	b.step()
	keys, err := b.RenewRecurring(ctx, b.held, scheduleLease)
	if err != nil {
		return nil, err
	}
	ours := make(map[ScheduleKey]bool, len(keys))
	for _, key := range keys {
		ours[key] = true
	}
	seen = slices.DeleteFunc(seen, func(o occurrence) bool { return !ours[KeyOf(o.of)] })
	results, err := b.apply(ctx, seen, change)
	for i, c := range results {
		if c.Err == nil && c.After.State != c.Before.State {
			changed = append(changed, seen[i])
		}
	}
	return changed, err
}

func (b *batch) apply(ctx context.Context, occurrences []occurrence, change func(occurrence) store.Change) ([]store.Changed, error) {
	changes := make([]store.Change, len(occurrences))
	for i, o := range occurrences {
		changes[i] = change(o)
	}
	b.step()
	results, err := b.in.Recur(ctx, changes)
	for i, c := range results {
		if c.Err != nil {
			b.drop(occurrences[i].of, c.Err)
		}
	}
	return results, err
}

func (b *batch) drop(s *recurrence.Schedule, cause error) {
	if i := slices.Index(b.held, s); i >= 0 {
		b.held = slices.Delete(b.held, i, i+1)
		b.in.Metrics.ScheduleFailures.WithLabelValues(s.QueueName).Inc()
		b.failure = cmp.Or(b.failure, fmt.Errorf("queue %s, schedule %s: %w", s.QueueName, s.Name, cause))
	}
}

func (r *Runner) step() {
	if r.beforeStep != nil {
		r.beforeStep()
	}
}
