package dispatch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
)

const (
	// maxPullers bounds the lease calls that wait on one node.
	maxPullers = 10_000
	// pullerReturns is how long hints are kept for a worker that has just been answered.
	pullerReturns = 50 * time.Millisecond
	// lookLimit bounds a lease that is not to wait, should the store be slow.
	lookLimit = 5 * time.Second
)

var errTooManyPullers = task.Refuse(task.Overloaded, "10,000 lease calls are waiting on this node; ask for more tasks in fewer calls")

// puller is one lease call. On a pull queue these take the place of the courier's own workers.
type puller struct {
	wants  int
	waits  bool // if not, it is answered once the store has been looked at
	looked bool
	answer chan []job
}

// pullers is the calls that are waiting for a queue's tasks, first come first.
type pullers struct {
	mu       sync.Mutex
	line     []*puller
	lastLeft time.Time
	closed   bool
}

func (p *pullers) join(call *puller) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		call.answer <- nil
		return
	}
	p.line = append(p.line, call)
}

// dismiss answers the calls that meet a condition with no tasks.
func (p *pullers) dismiss(leaves func(*puller) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.line = slices.DeleteFunc(p.line, func(call *puller) bool {
		if !leaves(call) {
			return false
		}
		call.answer <- nil
		p.lastLeft = time.Now()
		return true
	})
}

// close ends every wait, now and to come.
func (p *pullers) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.dismiss(func(*puller) bool { return true })
}

// demand returns how many tasks are wanted, up to most, and whether a call that does not wait is new.
// With no calls, it returns how much longer one may be expected.
func (p *pullers) demand(most int) (wanted int, look bool, expected time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, call := range p.line {
		wanted += call.wants
		if !call.waits && !call.looked {
			call.looked, look = true, true
		}
	}
	return min(wanted, most), look, pullerReturns - time.Since(p.lastLeft)
}

// expected reports whether a worker is waiting, or has been in the last second.
func (p *pullers) expected() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.line) > 0 || time.Since(p.lastLeft) < reloadEvery
}

// serve gives jobs out, and returns those whose callers have left meanwhile.
func (p *pullers) serve(jobs []job) []job {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(jobs) > 0 && len(p.line) > 0 {
		n := min(p.line[0].wants, len(jobs))
		p.line[0].answer <- jobs[:n]
		p.line, jobs, p.lastLeft = p.line[1:], jobs[n:], time.Now()
	}
	return jobs
}

// Lease returns up to most of a pull queue's tasks, claimed, as soon as one is due, or none after wait.
func (d *Dispatcher) Lease(ctx context.Context, queue string, most int, wait time.Duration) ([]*task.Task, error) {
	defer d.pulling.Add(-1)
	if d.pulling.Add(1) > maxPullers {
		return nil, errTooManyPullers
	}
	c, err := d.pullCourier(ctx, queue)
	if err != nil {
		return nil, err
	}
	call := &puller{wants: most, waits: wait > 0, answer: make(chan []job, 1)}
	if wait == 0 {
		wait = lookLimit
	}
	c.waiting.Inc()
	defer c.waiting.Dec()
	c.pullers.join(call)
	c.changed.raise()
	waiting, stop := context.WithTimeout(ctx, wait)
	defer stop()
	context.AfterFunc(waiting, func() {
		c.pullers.dismiss(func(other *puller) bool { return other == call })
	})
	jobs := <-call.answer
	if len(jobs) == 0 {
		return nil, ctx.Err()
	}
	return c.handOver(ctx, jobs)
}

// pullCourier finds a queue with no statement, unless this node has yet to hear that it is a pull queue.
func (d *Dispatcher) pullCourier(ctx context.Context, name string) (*courier, error) {
	if c := d.courierOf(name); c != nil && c.queue.Load().Pull != nil {
		return c, nil
	}
	q, err := d.Store.Queue(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := q.CheckPull(); err != nil {
		return nil, err
	}
	for range 2 { // a queue that is new must be in the roster before it can be roused
		d.Store.Rouse(q.Num)
		d.Reload(ctx)
		if c := d.courierOf(name); c != nil {
			return c, nil
		}
	}
	return nil, task.Refuse(task.StoreUnavailable, "this node is stopping, or cannot read its queues; try again")
}

// handOver gives jobs to their worker when the last one's turn has come, or hands them back if it has hung up.
func (c *courier) handOver(ctx context.Context, jobs []job) ([]*task.Task, error) {
	if !loop.Sleep(ctx, time.Until(lastTurn(jobs))) {
		c.handBack(jobs)
		return nil, ctx.Err()
	}
	tasks := make([]*task.Task, len(jobs))
	for i, j := range jobs {
		tasks[i] = j.task
		c.addPayload(-len(j.task.Payload))
		c.lateness.Observe(j.now().Sub(j.task.NextAttemptAt).Seconds())
	}
	c.changed.raise()
	return tasks, nil
}
