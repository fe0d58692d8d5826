package dispatch

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/dispatch/flow"
)

// This file tells the other nodes, through the queue's row, what this one has learnt of the target.

// holdSettles is how long a hold must stay ended before the store shows that,
// so that a target that flaps makes one alert.
const holdSettles = 5 * time.Second

// sharePause lets news of a slow target reach the other nodes before their requests time out, and are sent again.
func (c *courier) sharePause() time.Duration {
	return min(max(c.queue.Load().Timeout/10, tick), time.Second)
}

// shareCapacity is for a node whose requests all wait behind another node's in the target's line.
// It sees only timeouts, and so cannot find the target's capacity by itself. A healthy queue costs no statement.
func (c *courier) shareCapacity(ctx context.Context) error {
	line, asks := c.flow.Line(time.Now())
	if line.Spacing > 0 {
		return c.Store.ShowLine(ctx, c.num, line.Spacing, line.Best)
	}
	if !asks {
		return nil
	}
	spacing, best, err := c.Store.Line(ctx, c.num, 2*c.queue.Load().Timeout)
	if spacing > 0 {
		c.flow.LearnLine(flow.Line{Spacing: spacing, Best: best}, time.Now())
	}
	return err
}

// showHold shows this node's hold in the store, for stats and alerts too.
func (c *courier) showHold(ctx context.Context) error {
	now, name, shown := time.Now(), c.queue.Load().Name, !c.holdShownAt.IsZero()
	state := c.flow.State(now)
	switch {
	case state.Holding && !shown:
		first, err := c.Store.BeginHold(ctx, c.num, state.Reason)
		if err != nil {
			return err
		}
		c.log.Warn("the target is unavailable; holding the queue's tasks", "error", state.Reason)
		if c.holdShownAt = now; first {
			c.OnHold(name, true, state.Reason)
		}
		return nil
	case state.Holding:
		c.holdShownAt = now
		if stands, err := c.Store.ConfirmHold(ctx, c.num, state.Reason); stands || err != nil {
			return err
		}
		// Another node has found the target back. It may be taking every task, and leaving none to probe with.
		c.flow.Doubt(time.Now(), 0)
		c.changed.raise()
	case shown && now.Sub(c.holdShownAt) > holdSettles:
		first, err := c.Store.EndHold(ctx, c.num, 0)
		if err != nil {
			return err
		}
		if first {
			c.OnHold(name, false, state.Reason)
		}
	default:
		return nil
	}
	c.log.Info("the hold is over")
	c.holdShownAt = time.Time{}
	return nil
}
