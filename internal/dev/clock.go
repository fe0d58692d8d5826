package dev

import (
	"cmp"
	"context"
	"database/sql"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/relay"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/upkeep/recurring"
)

const (
	// rounding is how far past the present the store may put a task that has no delay, since it rounds times up.
	rounding = 2 * time.Millisecond
	// While something is under way, the pause between looks grows by a millisecond each time, up to this.
	longestPause = 50 * time.Millisecond
)

// bounds is where one advance gives up.
type bounds struct {
	attempts int           // of any one task
	wait     time.Duration // of real time
}

// clock is the store's clock: the machine's, and all that has been skipped. It never stands
// still, because the engine also measures timeouts and rates, and those pass in real time.
type clock struct {
	db        *sql.DB
	store     *store.Store
	recurring *recurring.Runner
	outboxes  []*relay.Outbox
	waker     *waker
	bounds    bounds

	turn  chan struct{} // holds a value during an advance
	ahead atomic.Int64  // a time.Duration, in whole milliseconds
}

// Now implements api.Clock.
func (c *clock) Now() task.Millis {
	return task.Millis(time.Now().Add(time.Duration(c.ahead.Load())).UnixMilli())
}

// Advance implements api.Clock. It skips only while nothing is due or running, so no attempt loses its lease.
func (c *clock) Advance(ctx context.Context, by time.Duration) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	a := &advance{clock: c, deadline: time.Now().Add(c.bounds.wait), attemptsBefore: map[string]int{}}
	next, err := a.settle(ctx)
	for end, at := c.Now().Add(by), task.Millis(0); err == nil && at < end; {
		at = min(next, end)
		if err = c.skipTo(ctx, at); err == nil {
			next, err = a.settle(ctx)
		}
	}
	// Only now, or the rest of the advance would take the workers' leases from them.
	c.waker.wake(a.forWorkers)
	return err
}

func (c *clock) skipTo(ctx context.Context, at task.Millis) error {
	by := max(at.Sub(c.Now()), 0)
	return c.store.SkipClock(by, func() error {
		// A write that was cancelled might have happened all the same.
		_, err := c.db.ExecContext(context.WithoutCancel(ctx), "UPDATE delayd_clock SET ahead_ms = ahead_ms + ?", by.Milliseconds())
		if err == nil {
			c.ahead.Add(int64(by))
		}
		return err
	})
}

// advance is the state of one call.
type advance struct {
	*clock
	deadline       time.Time
	attemptsBefore map[string]int // by key, how many each task had made when it first fell due
	forWorkers     []task.Hint    // the due tasks of pull queues
}

// settle returns when nothing is due, running or waiting in an outbox, and says when something next falls due.
func (a *advance) settle(ctx context.Context) (next task.Millis, err error) {
	for pause := time.Millisecond; ; pause = min(pause+time.Millisecond, longestPause) {
		armed := a.waker.armed.Load()
		s := &survey{advance: a, now: a.Now().Add(rounding), next: task.Forever}
		if err := s.take(ctx); err != nil {
			return 0, err
		}
		if time.Now().After(a.deadline) {
			return 0, a.stopped("the advance has taken %s of real time, and was waiting for %s; mend that, or advance in smaller steps",
				task.FormatDuration(a.bounds.wait), cmp.Or(s.waitsFor, "tasks that keep falling due"))
		}
		// A survey is several reads, and work can move from an outbox or a queue that is
		// yet to be read to one that has been. On its way it passes the backend.
		if s.waitsFor == "" && a.waker.armed.Load() == armed {
			a.forWorkers = s.pullHints
			return s.next, nil
		}
		if !loop.Sleep(ctx, pause) {
			return 0, ctx.Err()
		}
	}
}

func (a *advance) stopped(format string, args ...any) error {
	return task.Refuse(task.AdvanceStopped, "the clock has come only as far as %s: "+format, append([]any{a.Now()}, args...)...)
}
