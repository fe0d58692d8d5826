package dispatch

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// probe is the claim pass of a lane that is holding: it sends one task when it is time to.
func (l *lane) probe(ctx context.Context, q *task.Queue) (time.Duration, error) {
	if l.workers.room(q.MaxConcurrency, false) == 0 {
		return idle, nil
	}
	if wait := l.hold.untilProbe(); wait > 0 {
		return wait, nil
	}
	// Probes walk through the overdue tasks. Every other one tries a task that has
	// only just fallen due, so that a run of poison tasks cannot keep the hold up.
	h, now := &l.hold, l.Store.Now()
	places := []task.Cursor{{At: h.probedAt + 1}, h.lastProbed, {}}
	h.probes++
	for i := h.probes % 2; i < len(places); i++ {
		hints, err := l.Store.Waiting(ctx, l.num, places[i], now, 1)
		if err != nil {
			return 0, err
		}
		if i == 0 {
			h.probedAt = now
		}
		if len(hints) == 0 {
			continue
		}
		if i > 0 {
			h.lastProbed = hints[0].Cursor()
		}
		jobs, err := l.claim(ctx, q, hints, byBacklog)
		for i := range jobs {
			jobs[i].probe = true
		}
		l.start(jobs)
		return 0, err
	}
	return 0, nil
}

// holdLoop shows this node's hold in the store, for stats, alerts and the other nodes.
func (l *lane) holdLoop(ctx context.Context) {
	for shown := false; sleep(ctx, time.Second); {
		var err error
		if shown, err = l.showHold(ctx, shown); err != nil {
			l.warn(ctx, "recording the hold", err)
		}
	}
}

// showHold returns whether the store now shows a hold that this node is part of.
func (l *lane) showHold(ctx context.Context, shown bool) (bool, error) {
	holding, settled, reason := l.hold.state()
	switch {
	case holding && !shown:
		first, err := l.Store.BeginHold(ctx, l.num, reason)
		if err != nil {
			return false, err
		}
		l.log.Warn("the target is unavailable; holding the queue's tasks", "error", reason)
		if first {
			l.OnHold(l.queue.Load().Name, true, reason)
		}
		return true, nil
	case holding:
		stands, err := l.Store.ConfirmHold(ctx, l.num, reason)
		if stands || err != nil {
			return true, err
		}
		l.hold.endOnHearsay()
		l.changed.raise()
	case shown && settled:
		first, err := l.Store.EndHold(ctx, l.num)
		if err != nil {
			return true, err
		}
		if first {
			l.OnHold(l.queue.Load().Name, false, reason)
		}
	default:
		return shown, nil
	}
	l.log.Info("the hold is over")
	return false, nil
}
