package dispatch

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/dispatch/flow"
	"github.com/delayd/delayd/internal/task"
)

// Behind a backlog, a fair queue reads on through it at a page every fairGap, which is 50,000 tasks in under 3 s.
const (
	fairPage = 2000
	fairGap  = 100 * time.Millisecond
)

// fairLine stands between wakeups and the claim in a fair queue, and makes groups take turns.
//
// It keeps only the earliest few tasks of each group. A hint joins its group's line at once. To find the
// groups that have had no hint, it reads through all the due tasks, round and round, even with no slot free.
// Only the claim loop touches it.
type fairLine struct {
	wakeups *wakeups
	room    func(group string) int

	turns    flow.Turns
	source   source
	dropped  task.Millis // where the next round starts
	nextPage time.Time
}

func (f *fairLine) reset() {
	f.turns, f.dropped, f.nextPage = flow.Turns{}, task.Forever, time.Time{}
}

// empty reports whether it has no task, and is not in the middle of a round.
func (f *fairLine) empty() bool { return f.turns.Len() == 0 && f.nextPage.IsZero() }

// fill takes in the hints, and a page of the pass if one is called for.
func (f *fairLine) fill(ctx context.Context, view view) error {
	f.add(f.wakeups.takeHints(), byBackend, flow.TurnsCapacity/2) // the other lines are for the backlog, so that hints cannot starve it
	low := f.turns.Len() < claimBatch
	if low && f.dropped != task.Forever {
		f.wakeups.readFrom(f.dropped)
		f.dropped = task.Forever
	}
	if !f.wakeups.plan(view) {
		f.nextPage = time.Time{}
		return nil
	}
	if !low && time.Now().Before(f.nextPage) {
		return nil
	}
	f.nextPage = time.Now().Add(fairGap)
	page := min(fairPage, flow.TurnsCapacity-f.turns.Groups())
	if page == 0 {
		return nil
	}
	hints, source, err := f.wakeups.take(ctx, page)
	f.add(hints, source, flow.TurnsCapacity)
	return err
}

func (f *fairLine) add(hints []task.Hint, source source, mostGroups int) {
	if len(hints) == 0 {
		return
	}
	if f.turns.Len() == 0 || source == byBacklog {
		f.source = source
	}
	f.dropped = min(f.dropped, f.turns.Add(hints, mostGroups))
}

// untilPage returns how soon fill must be called again.
func (f *fairLine) untilPage() time.Duration {
	if f.nextPage.IsZero() {
		return idle
	}
	return time.Until(f.nextPage)
}

func (f *fairLine) count(_ context.Context, n int) (int, error) { return f.turns.Count(n, f.room), nil }

func (f *fairLine) take(_ context.Context, n int) ([]task.Hint, source, error) {
	return f.turns.Take(n, f.room), f.source, nil
}
