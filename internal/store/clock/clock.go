// Package clock estimates the store's clock, to aim timers by. The node's wall
// clock plays no part, and no promise rests on the estimate.
package clock

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// leastStep is the least change of the offset that is a step, and not drift.
const leastStep = time.Second

// Step is a sudden change of the store's clock against the node's.
type Step struct {
	To task.Millis // the clock was no earlier than this just after
	By time.Duration
}

// Clock is the node's monotonic clock plus an offset that readings of the
// store's clock correct. It errs on the late side.
type Clock struct {
	local  func() time.Duration
	onStep func(Step)
	offset atomic.Int64
	steps  atomic.Int64

	mu      sync.Mutex
	ceiling time.Duration // the most that the true offset can be; 0 before the first reading
	readAt  time.Duration // when the latest reading was sent
}

// New returns a clock that needs one reading before it is used. onStep must not block.
func New(onStep func(Step)) *Clock { return &Clock{local: localClock(), onStep: onStep} }

// Now returns the estimate.
func (c *Clock) Now() task.Millis {
	return task.Millis((c.local() + time.Duration(c.offset.Load())).Milliseconds())
}

// Read calls read, which must return the store's clock rounded down, and learns from the result.
func (c *Clock) Read(read func() (task.Millis, error)) (task.Millis, error) {
	sent, steps := c.local(), c.steps.Load()
	now, err := read()
	if err != nil {
		return 0, err
	}
	// The reading bounds the offset from both sides. An offset inside the bounds
	// came from a quicker round trip, and stays; one outside is stale.
	least, most := now.Sub(0)-c.local(), (now+1).Sub(0)-sent
	c.mu.Lock()
	defer c.mu.Unlock()
	if steps != c.steps.Load() {
		return now, nil // it may be from before the step that another reading has found since
	}
	if offset := time.Duration(c.offset.Load()); offset < least || offset > most {
		if c.ceiling != 0 && (least-c.ceiling > leastStep || offset-most > leastStep) {
			c.steps.Add(1)
			// The length errs on the low side, so that what is moved back by it is never early.
			c.onStep(Step{To: task.Millis(0).Add(c.readAt + least), By: least - c.ceiling})
		}
		c.offset.Store(int64(least))
		c.ceiling = most
	}
	c.ceiling, c.readAt = min(c.ceiling, most), sent
	return now, nil
}

// Skip calls move, which must put the store's clock forward by some time. The estimate follows, and no Step is reported.
func (c *Clock) Skip(by time.Duration, move func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := move(); err != nil {
		return err
	}
	c.offset.Add(int64(by))
	c.ceiling += by
	c.steps.Add(1) // so that the readings under way are ignored
	return nil
}
