// Package rewind mends what a glitch of the store's clock leaves behind.
//
// While the clock is ahead, delayd writes times that lie in the future once it has been corrected: a
// retry that was to come in a second would wait for an hour. So when a jump forward has been undone,
// every record that claims to have been written in the future moves back by the length of the jump.
// Each write is conditional on that claim, so any number of nodes can do this at once.
//
// A step back that undoes no jump is left alone. It may be the glitch itself, and then the stored times are right.
package rewind

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/clock"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

const (
	// shortWait is how far past the glitch the tasks are mended first.
	shortWait = 2 * time.Minute
	// settles is how long after the correction writes that read the wrong clock may still commit.
	settles   = 2 * time.Second
	lookEvery = time.Second
	// stretchesAtOnce is how many parts of the wake index are mended side by side.
	stretchesAtOnce = 8
)

// Run records the jumps of the store's clock, and mends those that are undone, until ctx ends.
func Run(ctx context.Context, in *intake.Intake, log *slog.Logger) {
	persist := func(try func() error) {
		for err := try(); err != nil && loop.Sleep(ctx, lookEvery); err = try() {
			loop.Warn(ctx, log, in.Store, "following a step of the store's clock failed; trying again", err)
		}
	}
	var mending sync.WaitGroup
	defer mending.Wait()
	// At first there is no step, but a jump may have been undone while no node ran.
	for step := (clock.Step{}); ctx.Err() == nil; {
		if seen := step; seen.By > 0 {
			persist(func() error { return table{in.Store}.RecordJump(ctx, seen) })
		} else {
			mending.Go(func() { persist(func() error { return mendUndone(ctx, in, -seen.By, log) }) })
		}
		select {
		case <-ctx.Done():
		case step = <-in.Store.ClockSteps():
		}
	}
}

func mendUndone(ctx context.Context, in *intake.Intake, back time.Duration, log *slog.Logger) error {
	for {
		jump, err := table{in.Store}.UndoneJump(ctx, back)
		if err != nil || jump.By == 0 {
			return err
		}
		log.Warn("the store's clock was ahead, and has been corrected; moving back the times that were stored meanwhile", "by", jump.By.Round(time.Second).String())
		m := &mender{Intake: in, table: table{in.Store}, jump: jump, queues: map[task.QueueNum]*queue.Queue{}}
		if err := m.mend(ctx); err != nil {
			return err
		}
		if err := m.table.ForgetJump(ctx, jump); err != nil {
			return err
		}
		back = 0
	}
}

// mender mends after one jump.
type mender struct {
	*intake.Intake
	table  table
	jump   clock.Step
	queues map[task.QueueNum]*queue.Queue
	// followers wait for the attempts that began in the glitch, whose results will count from that beginning.
	followers sync.WaitGroup
}

func (m *mender) mend(ctx context.Context) error {
	roster, err := m.Store.Roster(ctx)
	if err != nil {
		return err
	}
	for _, q := range roster {
		m.queues[q.Num] = q.Queue
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	began, now := time.Now(), m.Store.Now()
	from, until := max(m.jump.To, now), now.Add(m.jump.By+shortWait)
	// First what would be due about now, then the attempts at tasks that were due before the glitch, and last the finished tasks and the long waits.
	err = cmp.Or(m.table.RewindMarks(ctx, m.jump), m.walk(ctx, from, until, false), m.walk(ctx, 0, from, false))
	loop.Sleep(ctx, settles-time.Since(began))
	err = cmp.Or(err, m.table.RewindMarks(ctx, m.jump), m.walk(ctx, from, until, true), m.walk(ctx, until, task.Forever, true))
	if err != nil {
		cancel() // the next try finds the attempts again
	}
	m.followers.Wait()
	return cmp.Or(err, ctx.Err())
}

// walk mends the tasks whose wake times lie between two. The stretches take turns, a page each, so that a long one holds up no other.
func (m *mender) walk(ctx context.Context, from, until task.Millis, finishedToo bool) (failure error) {
	stretches, err := m.table.Stretches(ctx, slices.Collect(maps.Keys(m.queues)), from, until)
	if err != nil {
		return err
	}
	if !finishedToo {
		stretches = slices.DeleteFunc(stretches, func(s sqldb.Stretch) bool { return urgency(s) == 0 })
	}
	slices.SortStableFunc(stretches, func(a, b sqldb.Stretch) int { return urgency(b) - urgency(a) })
	for len(stretches) > 0 {
		turn, more := stretches, make([]bool, len(stretches))
		var pages errgroup.Group
		pages.SetLimit(stretchesAtOnce)
		for i := range turn {
			pages.Go(func() error {
				ids, full, err := m.table.WrittenAhead(ctx, &turn[i])
				more[i] = full
				return cmp.Or(err, m.rewindAndFollow(ctx, m.queues[turn[i].Queue], ids))
			})
		}
		failure, stretches = cmp.Or(failure, pages.Wait()), nil
		for i, s := range turn {
			if more[i] {
				stretches = append(stretches, s)
			}
		}
	}
	return failure
}

// urgency puts retries first, whose times delayd chose, and finished tasks last, for which nothing waits.
func urgency(s sqldb.Stretch) int {
	return map[task.State]int{task.Retrying: 2, task.Parked: 2, task.Scheduled: 1}[s.State]
}

// rewindAndFollow keeps coming back to the tasks that are running, and through any failure.
func (m *mender) rewindAndFollow(ctx context.Context, q *queue.Queue, ids []string) error {
	running, err := m.rewind(ctx, q, ids)
	m.followers.Go(func() {
		for len(running) > 0 && loop.Sleep(ctx, lookEvery/2) {
			if still, err := m.rewind(ctx, q, running); err == nil {
				running = still
			}
		}
	})
	return err
}

// rewind mends some tasks, and returns those whose attempts began in the glitch and are still running.
func (m *mender) rewind(ctx context.Context, q *queue.Queue, ids []string) (running []string, err error) {
	if len(ids) == 0 || q.Unsupported != "" {
		return nil, nil
	}
	changes := make([]store.Change, len(ids))
	for i, id := range ids {
		changes[i] = store.Change{Queue: q.Num, ID: id, Apply: func(t *task.Task, by task.Cause) (bool, error) { return t.Rewind(m.jump.By, q.Retry, by.At), nil }}
	}
	results, err := m.Store.ChangeAside(ctx, changes)
	m.Rearm(results)
	for _, r := range results {
		switch {
		case task.IsPassing(r.Err):
			err = cmp.Or(err, r.Err)
		case r.Err == nil && r.After.State == task.Running && r.After.StartedAt >= m.jump.To && r.After.StartedAt > m.Store.Now():
			running = append(running, r.After.ID)
		}
	}
	if len(running) == 0 {
		return nil, err
	}
	return running, cmp.Or(err, m.table.RewindLeases(ctx, q, running, m.jump.By))
}
