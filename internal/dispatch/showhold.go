package dispatch

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// holdSettles is how long a hold must stay ended before the store shows that,
// so that a target that flaps makes one alert.
const holdSettles = 5 * time.Second

// showHoldLoop shows this node's hold in the store, for stats, alerts and the other nodes.
func (c *courier) showHoldLoop(ctx context.Context) {
	var shown bool
	var err error
	for task.Sleep(ctx, time.Second) {
		shown, err = c.showHold(ctx, shown)
		if err != nil {
			c.warn(ctx, "recording the hold", err)
		}
	}
}

// showHold returns whether the store now shows a hold that this node is part of.
func (c *courier) showHold(ctx context.Context, shown bool) (bool, error) {
	h, name := c.hold.state(), c.queue.Load().Name
	switch {
	case !shown && h.holding() && time.Since(h.since) >= falseAlarm:
		first, err := c.Store.BeginHold(ctx, c.num, h.reason)
		if err != nil {
			return false, err
		}
		c.log.Warn("the target is unavailable; holding the queue's tasks", "error", h.reason)
		if first {
			c.OnHold(name, true, h.reason)
		}
		return true, nil
	case shown && h.holding():
		stands, err := c.Store.ConfirmHold(ctx, c.num, h.reason)
		if stands || err != nil {
			return true, err
		}
		// Another node has found the target back. It may be taking every task, and leaving none to probe with.
		c.hold.endInDoubt()
		c.changed.raise()
	case shown && time.Since(h.ended) > holdSettles:
		first, err := c.Store.EndHold(ctx, c.num)
		if err != nil {
			return true, err
		}
		if first {
			c.OnHold(name, false, h.reason)
		}
	default:
		return shown, nil
	}
	c.log.Info("the hold is over")
	return false, nil
}
