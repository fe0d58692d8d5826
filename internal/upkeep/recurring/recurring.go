// Package recurring turns schedules into tasks, a little ahead of their times.
//
// A node leases a batch of schedules, of any queues, does their work, and only then records it, so after a
// crash the work is done again. An occurrence's id makes that harmless. A node that stalls and
// loses its lease is fenced by nonces: it reads a task's nonce, then checks its lease, then
// writes on condition of that nonce, and whoever has the lease next writes to the same tasks.
// An insert can have no such condition, so it makes only a vacancy, which never fires.
package recurring

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/queue/recurrence"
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
	*Table
	in  *intake.Intake
	log *slog.Logger

	up         uptime
	complaints *rate.Sometimes
	beforeStep func() // for tests, which stall or stop a node there
}

// New returns a Runner that is yet to Run, and makes it the gate of the store's claims.
func New(in *intake.Intake, log *slog.Logger) *Runner {
	r := &Runner{Table: NewTable(in.Store), in: in, log: log, complaints: &rate.Sometimes{Interval: 10 * time.Second}}
	in.Store.GateClaims(r.admit)
	return r
}

// Run makes occurrences until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	var heartbeat sync.WaitGroup
	defer heartbeat.Wait()
	heartbeat.Go(func() {
		for loop.Sleep(ctx, lookEvery) {
			if r.in.Store.Err() == nil {
				r.up.extend(r.in.Store.Now())
			}
		}
	})
	for ctx.Err() == nil {
		due, err := r.DueRecurring(ctx)
		worked := false
		if err == nil {
			worked, err = r.work(ctx, due)
		}
		loop.Warn(ctx, r.log, r.in.Store, "making the occurrences of a schedule failed, and will be tried again", err)
		if !worked {
			loop.Sleep(ctx, lookEvery)
		}
	}
}

// Settle returns a schedule once its occurrences agree with its latest change. If it fails, any node finishes the work.
func (r *Runner) Settle(ctx context.Context, q *queue.Queue, name string) (*recurrence.Schedule, error) {
	for began := time.Now(); time.Since(began) < settleTime; time.Sleep(settleEvery) {
		_, workErr := r.work(ctx, []ScheduleKey{{Queue: q.Num, Name: name}})
		s, err := r.GetSchedule(ctx, q.Num, name)
		if err != nil || s.WithdrawAfter == 0 {
			return s, err
		}
		if workErr != nil && task.ReasonOf(workErr) != task.Overloaded {
			return nil, workErr
		}
	}
	return nil, task.Refuse(task.Overloaded, "the change is stored, but the schedule's occurrences do not show it yet; try again")
}
