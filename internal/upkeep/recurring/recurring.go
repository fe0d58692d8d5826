// Package recurring turns schedules into tasks, a little ahead of their times.
//
// A node leases a batch of schedules, does their work, and only then records it, so after a
// crash the work is done again. An occurrence's id makes that harmless. A node that stalls and
// loses its lease is fenced by tokens: it reads a task's token, then checks its lease, then
// writes on condition of that token, and whoever has the lease next writes to the same tasks.
// An insert can have no such condition, so it makes only a vacancy, which never fires.
package recurring

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	lookEvery = time.Second
	// A caller waits this long for its change to reach the occurrences. It outlasts another node's lease.
	settleTime  = 8 * time.Second
	settleEvery = 50 * time.Millisecond
)

// Runner is safe for concurrent use.
type Runner struct {
	Intake *intake.Intake
	Log    *slog.Logger

	beforeStep func() // for tests, which stall or stop a node there
}

// Run makes occurrences until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	for ctx.Err() == nil {
		worked, err := r.pass(ctx)
		if err != nil && ctx.Err() == nil && r.Intake.Store.Err() == nil {
			r.Log.Warn("making the occurrences of a schedule failed, and will be tried again", "error", err)
		}
		if !worked {
			select {
			case <-ctx.Done():
			case <-time.After(lookEvery):
			}
		}
	}
}

// pass works on one batch, and reports whether it leased anything. A queue that fails stops no other.
func (r *Runner) pass(ctx context.Context) (worked bool, failure error) {
	due, failure := r.Intake.Store.DueRecurring(ctx)
	for _, group := range due {
		leased, err := r.work(ctx, group)
		worked, failure = worked || leased, cmp.Or(failure, err)
	}
	return worked, failure
}

// Settle returns a schedule once its occurrences agree with its latest change. If it fails, any node finishes the work.
func (r *Runner) Settle(ctx context.Context, q *queue.Queue, name string) (*recurrence.Schedule, error) {
	for began := time.Now(); time.Since(began) < settleTime; time.Sleep(settleEvery) {
		_, workErr := r.work(ctx, store.DueSchedules{Queue: q.Num, QueueName: q.Name, Names: []string{name}})
		s, err := r.Intake.Store.Recurring(ctx, q.Num, name)
		if err != nil || s.WithdrawAfter == 0 {
			return s, err
		}
		if workErr != nil && task.ReasonOf(workErr) != task.Overloaded {
			return nil, workErr
		}
	}
	return nil, task.Refuse(task.Overloaded, "the change is stored, but the schedule's occurrences do not show it yet; try again")
}
