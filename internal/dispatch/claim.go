package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const (
	claimBatch = 1000
	// claimGap lets hints gather, so that a steady trickle does not cost a commit
	// each. The first claim after a lull waits for nothing.
	claimGap = 4 * time.Millisecond
	// startWithin is how soon after its claim an attempt must start, for its
	// timeout and its record to fit in the lease. Otherwise it is handed back.
	startWithin = task.LeaseMargin - 1500*time.Millisecond
	idle        = time.Hour
)

func (l *lane) claimLoop(ctx context.Context) {
	timer := time.NewTimer(idle)
	defer timer.Stop()
	for ctx.Err() == nil {
		wait, err := l.claimPass(ctx)
		if err != nil {
			l.warn(ctx, "claiming", err)
			sleep(ctx, storeRetry)
			continue
		}
		if wait = min(wait, l.release(startWithin)); wait <= 0 {
			continue
		}
		timer.Reset(wait)
		select {
		case <-ctx.Done():
		case <-l.changed:
		case <-timer.C:
		}
	}
}

// claimPass makes at most one claim. It returns how long to wait, unless something changes, before the next.
func (l *lane) claimPass(ctx context.Context) (time.Duration, error) {
	q := l.queue.Load()
	concurrency, holding := l.hold.concurrency(q.MaxConcurrency)
	if q.Paused || holding {
		l.wakeups.forget()
		l.release(0)
		if q.Paused {
			return idle, nil
		}
		return l.probe(ctx, q)
	}
	if !l.wakeups.plan() || l.ends.full() {
		return idle, nil
	}
	room := min(l.workers.room(concurrency, concurrency == q.MaxConcurrency), claimBatch)
	if room == 0 {
		return rampStep, nil
	}
	if q.MaxRate > 0 {
		starts, wait, err := l.pacer.allow(ctx, q.MaxRate, room, &l.wakeups)
		if starts == 0 {
			return wait, err
		}
		room = starts
	}

	began := time.Now()
	hints, source, err := l.wakeups.take(ctx, room)
	if len(hints) == 0 {
		return 0, err
	}
	jobs, err := l.claim(ctx, q, hints, source)
	if err != nil {
		for _, h := range hints {
			l.wakeups.readFrom(h.At)
		}
		return 0, err
	}
	if q.MaxRate > 0 {
		l.pacer.assign(jobs)
	}
	l.start(jobs)
	if len(hints) < room {
		sleep(ctx, claimGap-time.Since(began))
	} else if len(jobs) == 0 && source == byBackend {
		// Another node is ahead on the same hints. The store knows how far.
		l.wakeups.fallBehind()
	}
	return 0, nil
}

func (l *lane) claim(ctx context.Context, q *task.Queue, hints []task.Hint, source source) ([]job, error) {
	ids := make([]string, len(hints))
	for i, h := range hints {
		ids[i] = h.ID
	}
	slices.Sort(ids)
	if l.MayClaim != nil {
		l.MayClaim(ctx, q.Name)
	}
	sent := time.Now()
	// A claim that is cut short by a shutdown would strand its tasks for a lease.
	won, early, err := l.Store.Claim(context.WithoutCancel(ctx), l.num, slices.Compact(ids), q.Lease())
	if len(early) > 0 {
		l.Backend.Arm(early)
	}
	l.woken.WithLabelValues(string(source)).Add(float64(len(won)))
	jobs := make([]job, len(won))
	for i, t := range won {
		jobs[i] = job{task: t, queue: q, claimed: sent}
	}
	return jobs, err
}

// release hands back the claimed tasks that have waited for longer than
// patience, and returns how soon the next one will have.
func (l *lane) release(patience time.Duration) time.Duration {
	jobs, next := l.workers.takeStale(patience)
	for _, j := range jobs {
		l.conclude(j, task.Report{Result: task.Released})
	}
	return next
}
