package dispatch

import (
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
	// holdSettles is how long a hold must stay ended before the store shows that,
	// so that a target that flaps makes one alert.
	holdSettles = 5 * time.Second
)

// hold keeps an outage of the target from spending the tasks' retries. Each
// node judges for itself, since the fault may lie between it and the target.
type hold struct {
	mu        sync.Mutex
	streak    map[string]bool
	holding   bool
	doubtful  bool // the hold was ended on another node's word: one failure brings it back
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
	if h.streak[id] = true; len(h.streak) >= holdAfter || h.doubtful {
		h.holding, h.probeGap, h.nextProbe = true, firstProbeGap, time.Now().Add(firstProbeGap)
	}
	return h.holding
}

func (h *hold) end() {
	if h.streak, h.doubtful = nil, false; h.holding {
		h.holding, h.ended = false, time.Now()
	}
}

// endOnHearsay follows a node that has found the target back. That node may
// be taking every task, and leaving none to probe with.
func (h *hold) endOnHearsay() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.end()
	h.doubtful = true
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

func (h *hold) state() (holding, settled bool, reason string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.holding, !h.holding && time.Since(h.ended) > holdSettles, h.reason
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
