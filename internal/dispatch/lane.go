package dispatch

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/task"
)

// storeRetry is the pause before a lane tries the store again.
const storeRetry = 250 * time.Millisecond

// lane is all that one node does for one queue.
type lane struct {
	*Config
	num     task.QueueNum
	queue   atomic.Pointer[task.Queue]
	stop    context.CancelFunc
	changed signal // there may be something to claim, or room for it

	wakeups wakeups
	pacer   pacer
	hold    hold
	workers workers
	ends    ends

	log *slog.Logger
	// logBudget keeps an outage at thousands of tasks a second from flooding the log.
	logBudget          *rate.Limiter
	woken, attempts    *prometheus.CounterVec
	lateness, duration prometheus.Observer
}

func newLane(config *Config, q *task.Queue, stop context.CancelFunc) *lane {
	label := prometheus.Labels{"queue": q.Name}
	l := &lane{
		Config: config, num: q.Num, stop: stop, changed: newSignal(),
		wakeups: wakeups{queue: q.Num, store: config.Store},
		pacer:   pacer{queue: q.Num, store: config.Store},
		ends:    ends{added: newSignal()},
		log:     config.Log.With("queue", q.Name), logBudget: rate.NewLimiter(10, 100),
		woken: config.Metrics.Wakeups.MustCurryWith(label), attempts: config.Metrics.Attempts.MustCurryWith(label),
		lateness: config.Metrics.Lateness.With(label), duration: config.Metrics.Duration.With(label),
	}
	// A series that starts at zero lets Prometheus see its first increase.
	for _, source := range []source{byBackend, byBacklog, bySweep} {
		l.woken.WithLabelValues(string(source))
	}
	for result := task.Accepted; result <= task.Released; result++ {
		l.attempts.WithLabelValues(result.String())
	}
	l.configure(q)
	return l
}

// configure applies a queue's latest settings. Attempts in flight keep their target.
func (l *lane) configure(q *task.Queue) {
	old := l.queue.Swap(q)
	if old != nil && old.Version == q.Version && old.Paused == q.Paused {
		return
	}
	if old == nil || old.Version != q.Version {
		l.workers.retarget(l.NewTarget(q))
		l.hold.reconsider(q.DisableHold)
	}
	if old == nil || old.Paused && !q.Paused {
		l.wakeups.readFrom(0)
	}
	l.changed.raise()
}

// run stops from the front: no more claims, then no more attempts, then the last results.
func (l *lane) run(ctx context.Context) {
	var background sync.WaitGroup
	recording, lastRecord := context.WithCancel(context.WithoutCancel(ctx))
	background.Go(func() { l.finishLoop(recording) })
	background.Go(func() { l.holdLoop(ctx) })
	if !l.NoSweep {
		background.Go(func() { l.sweepLoop(ctx) })
	}
	l.claimLoop(ctx)
	l.release(0)
	l.workers.close()
	lastRecord()
	background.Wait()
}

// warn logs a failure of the store, unless it is part of an outage that the store has logged.
func (l *lane) warn(ctx context.Context, what string, err error) {
	if ctx.Err() == nil && l.Store.Err() == nil && l.logBudget.Allow() {
		l.log.Warn(what+" failed", "error", err)
	}
}
