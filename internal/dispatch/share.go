package dispatch

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/loop"
)

// holdSettles is how long a hold must stay ended before the store shows that,
// so that a target that flaps makes one alert.
const holdSettles = 5 * time.Second

// shareLoop tells the other nodes, through the queue's row, what this one has learnt of the target.
func (c *courier) shareLoop(ctx context.Context) {
	var held time.Time
	var err error
	for loop.Sleep(ctx, time.Second) {
		if held, err = c.showHold(ctx, held); err != nil {
			c.warn(ctx, "recording the hold", err)
		}
		if err := c.shareLine(ctx); err != nil {
			c.warn(ctx, "sharing the target's capacity", err)
		}
	}
}

// shareLine is for a node whose requests all wait behind another node's in the target's line.
// It sees only timeouts, and so cannot find the target's capacity by itself. A healthy queue costs no statement.
func (c *courier) shareLine(ctx context.Context) error {
	spacing, starved := c.flow.Line(time.Now())
	if spacing > 0 {
		return c.Store.ShowLine(ctx, c.num, spacing)
	}
	if !starved {
		return nil
	}
	spacing, err := c.Store.Line(ctx, c.num, 2*c.queue.Load().Timeout)
	if spacing > 0 {
		c.flow.LearnLine(spacing)
	}
	return err
}

// showHold shows this node's hold in the store, for stats and alerts too.
// It takes and returns when this node last showed a hold, or zero if that hold is over.
func (c *courier) showHold(ctx context.Context, held time.Time) (time.Time, error) {
	now, name := time.Now(), c.queue.Load().Name
	state := c.flow.State(now)
	switch {
	case state.Holding && held.IsZero():
		first, err := c.Store.BeginHold(ctx, c.num, state.Reason)
		if err != nil {
			return held, err
		}
		c.log.Warn("the target is unavailable; holding the queue's tasks", "error", state.Reason)
		if first {
			c.OnHold(name, true, state.Reason)
		}
		return now, nil
	case state.Holding:
		if stands, err := c.Store.ConfirmHold(ctx, c.num, state.Reason); stands || err != nil {
			return now, err
		}
		// Another node has found the target back. It may be taking every task, and leaving none to probe with.
		c.flow.Doubt(time.Now(), 0)
		c.changed.raise()
	case !held.IsZero() && now.Sub(held) > holdSettles:
		first, err := c.Store.EndHold(ctx, c.num)
		if err != nil {
			return held, err
		}
		if first {
			c.OnHold(name, false, state.Reason)
		}
	default:
		return held, nil
	}
	c.log.Info("the hold is over")
	return time.Time{}, nil
}
