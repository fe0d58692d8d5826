package dispatch

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/internal/dispatch/flow"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/observe/attemptlog"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

const (
	// storeRetry is the pause before a courier tries the store again.
	storeRetry = 250 * time.Millisecond
	// Couriers begin their duties on a multiple of tick. Those that meet on one share a read, and the rest spread the load.
	tick = 250 * time.Millisecond
)

// courier is all that one node does for one queue.
type courier struct {
	*Dispatcher
	num     task.QueueNum
	queue   atomic.Pointer[queue.Queue]
	stop    context.CancelFunc
	hinted  atomic.Bool // since the last reload
	changed signal      // there may be something to claim, or room for it

	index   *index
	wakeups wakeups
	pacer   pacer
	flow    flow.Control
	probing atomic.Bool // a probe has been claimed, and has not ended
	workers workers
	pullers pullers
	payload atomic.Int64 // bytes, of the tasks that it has claimed

	unrecorded    unrecorded
	recording     context.Context // ends after the courier's other work, once its results are written
	stopRecording context.CancelFunc

	// Only the claim loop touches these.
	fair      fairLine
	nextProbe time.Time
	claimSize int // how many tasks of the size last seen fit one claim

	// Each of these belongs to one duty.
	swept, expired [len(task.UnfinishedStates)]task.Cursor // how far its walk through each state has got
	deepSweptAt    time.Time                               // when the deep sweep last began at the head
	holdShownAt    time.Time                               // zero unless the store shows this node's hold

	log                  attemptlog.Log
	woken, attempts      *prometheus.CounterVec
	waiting, concurrency prometheus.Gauge
	lateness, duration   prometheus.Observer
}

func newCourier(d *Dispatcher, q *queue.Queue, stop context.CancelFunc) *courier {
	label, index := prometheus.Labels{"queue": q.Name}, newIndex(q.Num, d.Store)
	c := &courier{
		Dispatcher: d, num: q.Num, stop: stop, changed: newSignal(), deepSweptAt: time.Now(),
		index: index, wakeups: wakeups{index: index}, claimSize: max(4*safeClaim, q.MaxBatch),
		pacer: pacer{queue: q.Num, store: d.Store},
		log:   attemptlog.Log{Logger: d.Log.With("queue", q.Name), Budget: attemptlog.NewBudget()},
		woken: d.Metrics.Wakeups.MustCurryWith(label), attempts: d.Metrics.Attempts.MustCurryWith(label),
		lateness: d.Metrics.Lateness.With(label), duration: d.Metrics.Duration.With(label), waiting: d.Metrics.Pullers.With(label),
		concurrency: d.Metrics.ConcurrencyLimit.With(label),
	}
	c.recording, c.stopRecording = context.WithCancel(context.Background())
	c.workers.work, c.workers.slots = c.work, map[string]int{}
	c.fair = fairLine{wakeups: &c.wakeups, room: c.groupRoom, dropped: task.Forever}
	// A series that starts at zero lets Prometheus see its first increase.
	for _, source := range []source{byBackend, byBacklog, bySweep} {
		c.woken.WithLabelValues(string(source))
	}
	for result := task.Accepted; result <= task.Expired; result++ {
		c.attempts.WithLabelValues(result.String())
	}
	c.configure(q)
	return c
}

// configure applies a queue's latest settings. Attempts in flight keep their target.
func (c *courier) configure(q *queue.Queue) {
	old := c.queue.Load()
	if old != nil && old.Version == q.Version && old.Paused == q.Paused {
		c.queue.Store(q)
		return
	}
	if q.Unsupported != "" {
		c.log.Error("this node leaves the queue alone", "error", q.Unsupported)
	} else if q.Pull == nil && (old == nil || old.Version != q.Version) {
		c.workers.retarget(c.NewTarget(q))
	}
	c.flow.Configure(q.MaxConcurrency, q.Timeout, !q.DisableHold && q.Pull == nil)
	c.queue.Store(q) // only now, so that the claim loop finds the rest in place
	if q.Pull == nil {
		c.pullers.dismiss(func(*puller) bool { return true })
	}
	c.changed.raise()
}

// dispatches reports whether this node may start the queue's tasks.
func dispatches(q *queue.Queue) bool { return !q.Paused && q.Unsupported == "" }

// run stops from the front: no more claims, then no more attempts, then the last results.
func (c *courier) run(ctx context.Context) {
	var background sync.WaitGroup
	second := func() time.Duration { return time.Second }
	background.Go(func() { c.every(ctx, second, c.sweep, c.showHold) })
	background.Go(func() { c.every(ctx, second, c.deepSweep, c.expire) }) // these may take minutes
	background.Go(func() { c.every(ctx, c.sharePause, c.shareCapacity) })
	context.AfterFunc(ctx, c.pullers.close)
	c.claimLoop(ctx)
	c.release(0)
	c.workers.close()
	c.awaitRecords()
	background.Wait()
}

// every does some duties in turn, with a pause, until ctx ends. After slow ones it rests for as long as they took.
func (c *courier) every(ctx context.Context, pause func() time.Duration, duties ...func(context.Context) error) {
	for rest := rand.N(pause()); loop.Sleep(ctx, time.Until(time.Now().Add(rest).Round(tick))); {
		began := time.Now()
		for _, duty := range duties {
			if err := duty(ctx); err != nil {
				c.warn(ctx, "looking after the queue", err)
			}
		}
		rest = max(pause(), time.Since(began))
	}
}

// warn logs a failure of the store, unless it is part of an outage that the store has logged.
func (c *courier) warn(ctx context.Context, what string, err error) {
	if ctx.Err() == nil && c.Store.Err() == nil && c.log.Budget.Allow() {
		c.log.Warn(what+" failed", "error", err)
	}
}
