// Package dispatch turns due tasks into callbacks. Each queue has a courier of its
// own, so that none can starve another:
//
//	backend ─► wakeups ─► claim ─► deliver ─► finish ─► backend (retries)
//	sweep ───────┘         ▲ ▲        │
//	                    rate flow ◄───┘
package dispatch

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/observe/metrics"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
)

const (
	reloadEvery = time.Second
	// reloadGap keeps hints for queues that have no courier from causing a reload each.
	reloadGap = 50 * time.Millisecond
)

// Config is what a Dispatcher works with.
type Config struct {
	Store     Store
	Backend   backend.Backend
	Leads     *Leads // through which Backend was made
	NewTarget func(*queue.Queue) task.Target
	Metrics   *metrics.Metrics
	Log       *slog.Logger
	// OnHold is called, on one node only, when a queue starts or stops holding. It must not block.
	OnHold func(queue string, holding bool, reason string)
	// OnEnd is given each task whose attempt this node has recorded. It must not block.
	OnEnd func(*task.Task)
	// MayClaim, if set, is called before each claim, and blocks while the queue should wait.
	MayClaim func(ctx context.Context, queue string)
	// NoSweep takes the safety net away, to show that a backend does not lean on it.
	NoSweep bool
}

// Dispatcher keeps one courier running for each queue that is awake.
type Dispatcher struct {
	Config
	reloads chan chan struct{} // each is closed once its reload is done
	stale   signal             // there is a sign that a queue has changed

	pulling     atomic.Int64 // lease calls
	deepSweeps  *semaphore.Weighted
	nodePayload atomic.Int64 // bytes, of the tasks that all couriers have claimed

	known map[task.QueueNum]string // every queue's name, as of the last reload

	mu       sync.RWMutex
	couriers map[task.QueueNum]*courier
	named    map[string]task.QueueNum
}

// New returns a Dispatcher that is yet to Run.
func New(config Config) *Dispatcher {
	return &Dispatcher{
		Config: config, reloads: make(chan chan struct{}), stale: newSignal(),
		deepSweeps: semaphore.NewWeighted(deepSweepsAtOnce),
		couriers:   map[task.QueueNum]*courier{}, named: map[string]task.QueueNum{},
	}
}

// Run dispatches until ctx ends. It then lets the attempts in flight finish, and records them.
func (d *Dispatcher) Run(ctx context.Context) {
	var running sync.WaitGroup
	d.reload(ctx, &running)
	running.Go(func() { d.Backend.Run(ctx, d.wake) })
	for ctx.Err() == nil {
		done := make(chan struct{})
		var hinted bool
		select {
		case <-ctx.Done():
			continue
		case <-time.After(reloadEvery):
		case <-d.stale:
			hinted = true
		case done = <-d.reloads:
		}
		d.reload(ctx, &running)
		close(done)
		if hinted {
			loop.Sleep(ctx, reloadGap)
		}
	}
	running.Wait()
}

// Reload makes a change to a queue take effect on this node now, rather than within a second.
func (d *Dispatcher) Reload(ctx context.Context) {
	done := make(chan struct{})
	select {
	case d.reloads <- done:
		<-done // bounded by the store's timeout
	case <-ctx.Done():
	case <-time.After(reloadEvery):
	}
}

func (d *Dispatcher) reload(ctx context.Context, running *sync.WaitGroup) {
	for num, c := range d.couriers { // which only this goroutine changes
		if c.hinted.Swap(false) || c.flow.State(time.Now()).Open || c.pullers.expected() {
			d.Store.Rouse(num)
		}
	}
	queues, err := d.Store.Roster(ctx)
	if err != nil {
		return // the store logs its own outages
	}
	d.Leads.set(queues)
	d.forgetDeleted(queues)
	wanted := map[task.QueueNum]*queue.Queue{}
	for _, q := range queues {
		if !q.Asleep {
			wanted[q.Num] = q.Queue
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	for num, c := range d.couriers {
		if wanted[num] == nil {
			c.stop()
			delete(d.couriers, num)
			delete(d.named, c.queue.Load().Name)
		}
	}
	for num, q := range wanted {
		if c := d.couriers[num]; c != nil {
			c.configure(q)
			continue
		}
		courierCtx, stop := context.WithCancel(ctx)
		c := newCourier(d, q, stop)
		d.couriers[num], d.named[q.Name] = c, num
		running.Go(func() { c.run(courierCtx) })
	}
}

// forgetDeleted drops the metrics of the queues that have gone. Those of a queue that sleeps stay.
func (d *Dispatcher) forgetDeleted(queues []catalog.Entry) {
	gone := d.known
	d.known = make(map[task.QueueNum]string, len(queues))
	for _, q := range queues {
		d.known[q.Num] = q.Name
		delete(gone, q.Num)
	}
	for _, name := range gone {
		d.Metrics.Forget(name)
	}
}

func (d *Dispatcher) courierOf(queue string) *courier {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.couriers[d.named[queue]]
}

// wake hands hints to their couriers.
func (d *Dispatcher) wake(hints []task.Hint) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for len(hints) > 0 {
		n := 1
		for n < len(hints) && hints[n].Queue == hints[0].Queue {
			n++
		}
		if c := d.couriers[hints[0].Queue]; c != nil {
			c.wakeups.add(hints[:n])
			c.hinted.Store(true)
			c.changed.raise()
		} else if hints[n-1].ID != "" { // a backend gives a backlog hint for every queue when it starts
			d.Store.Rouse(hints[0].Queue)
			d.stale.raise() // a new courier starts by reading what is overdue
		}
		hints = hints[n:]
	}
}

// signal wakes one loop. Signals that are raised while it is busy count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
