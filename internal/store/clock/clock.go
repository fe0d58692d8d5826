// Package clock estimates the store's clock, to aim timers by. The node's wall
// clock plays no part, and no promise rests on the estimate.
package clock

import (
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// Clock is the node's monotonic clock plus an offset that readings of the
// store's clock correct. It errs on the late side.
type Clock struct {
	local  func() time.Duration
	offset atomic.Int64
}

// New returns a clock that needs one reading before it is used.
func New() *Clock { return &Clock{local: localClock()} }

// Now returns the estimate.
func (c *Clock) Now() task.Millis {
	return task.Millis((c.local() + time.Duration(c.offset.Load())).Milliseconds())
}

// Read calls read, which must return the store's clock rounded down, and learns from the result.
func (c *Clock) Read(read func() (task.Millis, error)) (task.Millis, error) {
	sent := c.local()
	now, err := read()
	if err != nil {
		return 0, err
	}
	// The reading bounds the offset from both sides. An offset inside the bounds
	// came from a quicker round trip, and stays; one outside is stale.
	least, most := now.Sub(0)-c.local(), (now+1).Sub(0)-sent
	if offset := time.Duration(c.offset.Load()); offset < least || offset > most {
		c.offset.Store(int64(least))
	}
	return now, nil
}
