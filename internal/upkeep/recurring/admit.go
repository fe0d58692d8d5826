package recurring

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	// overlapRounds bounds the reads that one claim spends on overlaps.
	overlapRounds = 4
	// overlapSight is how far past the present those reads go. It covers a hint that comes early, and a node whose clock is ahead.
	overlapSight = time.Minute
)

// admit is the gate of every claim. The sweep finds what it holds back.
func (r *Runner) admit(ctx context.Context, queue task.QueueNum, ids []string, lead time.Duration) (open []string, early []task.Hint, err error) {
	schedules, err := r.SchedulesOf(ctx, queue, ids)
	if len(schedules) == 0 {
		return ids, nil, err
	}
	now := r.in.Store.Now()
	c := contest{Runner: r, queue: queue, dueBy: now.Add(lead), undecided: maps.Clone(schedules), early: map[string]task.Hint{}}
	maps.DeleteFunc(c.undecided, func(_ string, s *recurrence.Schedule) bool { return !s.SkipOverlap || s.IsBehind(now) })
	for round := 0; round < overlapRounds && len(c.undecided) > 0; round++ {
		if err := c.round(ctx); err != nil { // the claim's other tasks go on
			r.complaints.Do(func() { r.log.Warn("looking for overlaps failed, so some occurrences wait", "error", err) })
			break
		}
	}
	for _, id := range ids {
		name, at, ok := task.ParseOccurrenceID(id)
		hint, isEarly := c.early[id]
		switch s := schedules[name]; {
		case !ok || s == nil:
			open = append(open, id)
		case isEarly:
			early = append(early, hint)
		case c.undecided[name] != nil:
		case s.IsBehind(now) && (s.SkipOverlap || at < now.Add(-time.Second)): // catching up may withdraw it
		default:
			open = append(open, id)
		}
	}
	return open, early, nil
}

// contest applies overlap SKIP before a claim. A schedule is decided once a read shows that it has at most one
// occurrence that may start, and none if another has started. Until then, the surplus is withdrawn.
//
// That needs no lock. If another node has let an occurrence through, this one sees it as due or as started.
// To withdraw it and to claim it are conditional writes to one row, so only one of them wins, and the next read shows which.
type contest struct {
	*Runner
	queue     task.QueueNum
	dueBy     task.Millis
	undecided map[string]*recurrence.Schedule
	early     map[string]task.Hint // by id
}

func (c *contest) round(ctx context.Context) error {
	found, err := c.Contenders(ctx, c.queue, slices.Collect(maps.Keys(c.undecided)), c.dueBy.Add(overlapSight))
	if err != nil {
		return err
	}
	surplus := c.surplusOf(found)
	if !found.More || found.Fresh[len(found.Fresh)-1].At > c.dueBy {
		maps.DeleteFunc(c.undecided, func(name string, _ *recurrence.Schedule) bool { return len(surplus[name]) == 0 })
	}
	var changes []store.Change
	for _, occurrences := range surplus {
		for _, seen := range occurrences {
			changes = append(changes, intake.Withdrawing(seen))
		}
	}
	c.step()
	results, err := c.in.Recur(ctx, changes)
	for _, result := range results {
		if result.Err == nil && result.After.State != result.Before.State {
			name, _, _ := task.ParseOccurrenceID(result.After.ID)
			c.in.Metrics.Occurrences.WithLabelValues(c.undecided[name].QueueName, "skipped").Inc()
		}
	}
	return err
}

// surplusOf returns, by schedule, the due occurrences that must not start: all beside one that has started, or else all but the latest.
func (c *contest) surplusOf(found Contenders) map[string][]store.Sighting {
	due, started := map[string][]store.Sighting{}, map[string]bool{}
	for _, name := range found.Retrying {
		started[name] = true
	}
	for _, seen := range found.Fresh {
		switch name, _, ok := task.ParseOccurrenceID(seen.ID); {
		case !ok:
		case seen.Running:
			started[name] = true
		case seen.At > c.dueBy:
			c.early[seen.ID] = seen.Hint
		default:
			due[name] = append(due[name], seen)
		}
	}
	for name, waiting := range due {
		if !started[name] {
			slices.SortFunc(waiting, func(a, b store.Sighting) int { return strings.Compare(a.ID, b.ID) })
			due[name] = waiting[:len(waiting)-1]
		}
	}
	return due
}
