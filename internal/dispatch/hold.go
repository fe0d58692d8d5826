package dispatch

import (
	"context"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const (
	// holdAfter is how many different tasks in a row must find the target unavailable.
	holdAfter = 20
	// The wait between probes doubles from the first to the last.
	firstProbeGap, lastProbeGap = 500 * time.Millisecond, 5 * time.Second
	// After a hold, concurrency starts at one and doubles every rampStep.
	rampStep = 400 * time.Millisecond
	// confirmEvery is how often a holding node says so in the store.
	confirmEvery = 10 * time.Second
)

// hold keeps an outage of the target from spending the tasks' retries. Each
// node judges for itself, since the fault may lie between it and the target.
type hold struct {
	mu        sync.Mutex
	streak    map[string]bool
	holding   bool
	reason    string
	probeGap  time.Duration
	nextProbe time.Time
	ended     time.Time

	// Only the claim loop touches these.
	probes     int
	lastProbed task.Cursor
	probedAt   task.Millis
}

// observe learns from an attempt, and reports whether it is to cost its task nothing.
func (h *hold) observe(id string, report task.Report, probe bool) (free bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !report.Unavailable {
		h.end()
		return false
	}
	if h.reason = report.Error; h.holding || probe {
		return true
	}
	if h.streak == nil {
		h.streak = map[string]bool{}
	}
	if h.streak[id] = true; len(h.streak) >= holdAfter {
		h.holding, h.probeGap, h.nextProbe = true, firstProbeGap, time.Now().Add(firstProbeGap)
	}
	return h.holding
}

func (h *hold) end() {
	if h.streak = nil; h.holding {
		h.holding, h.ended = false, time.Now()
	}
}

// reconsider follows a change of settings, which may have mended the target.
func (h *hold) reconsider(disabled bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.nextProbe = time.Now(); disabled {
		h.end()
	}
}

// concurrency returns how much of limit may be used now.
func (h *hold) concurrency(limit int) (allowed int, holding bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return min(limit, 1<<min(time.Since(h.ended)/rampStep, 30)), h.holding
}

func (h *hold) state() (holding bool, reason string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.holding, h.reason
}

// untilProbe returns how long it is to the next probe. If that is now, it sets the one after.
func (h *hold) untilProbe() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if wait := time.Until(h.nextProbe); wait > 0 {
		return wait
	}
	h.probeGap = min(2*h.probeGap, lastProbeGap)
	h.nextProbe = time.Now().Add(h.probeGap)
	return 0
}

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
	h.probes, h.probedAt = h.probes+1, now
	for i := h.probes % 2; i < len(places); i++ {
		hints, err := l.Store.Waiting(ctx, l.num, places[i], now, 1)
		if err != nil {
			return 0, err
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

// holdLoop shows this node's hold in the store, for stats and alerts.
func (l *lane) holdLoop(ctx context.Context) {
	var confirmed time.Time // zero unless the store shows this node's hold
	for sleep(ctx, time.Second) {
		holding, reason := l.hold.state()
		var first bool
		var err error
		switch {
		case holding && time.Since(confirmed) > confirmEvery:
			if confirmed.IsZero() {
				l.log.Warn("the target is unavailable; holding the queue's tasks", "error", reason)
			}
			if first, err = l.Store.ConfirmHold(ctx, l.num, reason); err == nil {
				confirmed = time.Now()
			}
		case !holding && !confirmed.IsZero():
			l.log.Info("the hold is over")
			if first, err = l.Store.EndHold(ctx, l.num); err == nil {
				confirmed = time.Time{}
			}
		}
		if err != nil {
			l.warn(ctx, "recording the hold", err)
		} else if first {
			l.OnHold(l.queue.Load().Name, holding, reason)
		}
	}
}
