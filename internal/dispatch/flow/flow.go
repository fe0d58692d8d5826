// Package flow decides how much a node sends to a queue's target, and whose turn it is.
// It is pure policy: it has no store and no goroutine, and is told the time.
//
// A circuit breaker says who pays for a failure, an adaptive concurrency limit
// keeps a slow target from being swamped, and Turns shares a queue among groups of tasks.
package flow

import (
	"sync"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// Control is one node's flow control for one queue. Each node judges for itself, since
// the fault may lie between it and the target. It is safe for concurrent use, after Configure.
type Control struct {
	mu      sync.Mutex
	mayHold bool
	breaker breaker
	limit   limit
}

// State is a Control at one moment.
type State struct {
	// Open is true while the breaker is open. Parked tasks are then sent only as probes.
	Open bool
	// Unreachable says that it is open for want of a connection: nothing is to be sent but probes.
	Unreachable bool
	// Holding says that it has been open for long enough to call that an outage. Reason is the latest error.
	Holding bool
	Reason  string
	// Concurrency is how many requests may be in flight.
	Concurrency int
	// Booked is how long a new request would wait for its turn under OpenRate.
	Booked time.Duration
}

// Ticket is what Control must know of a request when it ends.
type Ticket struct {
	sent      time.Time
	wasOpen   bool
	testsCut  bool
	successes int // the count of them when it was sent
}

// Configure takes the queue's settings. Without mayHold, the breaker stays closed.
func (c *Control) Configure(maxConcurrency int, timeout time.Duration, mayHold bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit.configure(maxConcurrency, timeout)
	if c.mayHold = mayHold; !mayHold {
		c.breaker = breaker{}
	}
}

// State returns what may be sent now.
func (c *Control) State(now time.Time) State {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := &c.breaker
	return State{
		Open: b.open(), Unreachable: b.open() && b.unreachable, Holding: b.holding(now), Reason: b.reason,
		Concurrency: min(c.limit.at(now), b.ramp(now)), Booked: max(b.nextTurn.Sub(now), 0),
	}
}

// Pace returns how long a request must wait before it starts. That is no time, unless the breaker is open.
func (c *Control) Pace(now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.breaker.pace(now)
}

// Start notes a request that is being sent. Finish must follow.
func (c *Control) Start(now time.Time) Ticket {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Ticket{sent: now, wasOpen: c.breaker.open(), testsCut: c.limit.start(now), successes: c.limit.successes}
}

// Finish learns from the end of a request for a task, or for a batch that begins with it.
// It reports whether the failure is the target's, so that it is to cost no retry and the task is to be parked.
func (c *Control) Finish(t Ticket, id string, report task.Report, now time.Time) (parks bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit.finish(t, report, now)
	if !report.Unavailable {
		c.breaker.answer(t, now)
		return false
	}
	return c.mayHold && c.breaker.turnAway(t, id, report, now)
}

// Doubt closes the breaker without an answer, unless the target has failed within a time. One more failure opens it again.
func (c *Control) Doubt(now time.Time, within time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.breaker.failedAt) >= within {
		c.breaker.openedAt, c.breaker.answered = time.Time{}, now // the requests in flight no longer count
	}
}

// Line is what a node has measured of a target that makes requests wait for its workers.
type Line struct {
	Spacing time.Duration // between that node's successes
	Best    time.Duration // what a request takes when it need not wait
}

// Line returns what this node has measured since the last call, if anything. asks says that it needs
// another node's measurement, since its own requests may be too far back in the line to succeed.
func (c *Control) Line(now time.Time) (line Line, asks bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &c.limit
	if l.news {
		line, l.news = Line{l.spacing, l.best}, false
	}
	return line, l.starved(now) || now.Sub(l.timedOutAt) < l.timeout
}

// LearnLine takes what another node has measured.
func (c *Control) LearnLine(line Line, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit.learn(line, now)
}
