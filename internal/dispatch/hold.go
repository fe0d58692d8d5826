package dispatch

import (
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const (
	// outageEvidence is how many different tasks in a row must find the target
	// unavailable before that costs them nothing, and the courier holds.
	outageEvidence = 20
	// A hold that an answer ends within falseAlarm was a run of bad tasks. It is
	// never shown, and for wariness the next one takes twice the evidence, up to mostEvidence.
	falseAlarm   = 3 * time.Second
	wariness     = time.Minute
	mostEvidence = 2560
	// For lately after a success, a task that fails as it did before is a bad task.
	lately = time.Minute
	// After a hold, concurrency starts at two and doubles every rampStep.
	rampStep = 250 * time.Millisecond
)

// hold tells an outage of the target, which must spend no retries, from bad
// tasks, which must spend their own. Each node judges for itself, since the
// fault may lie between it and the target.
type hold struct {
	mu     sync.Mutex
	since  time.Time // zero unless holding
	ended  time.Time // of the latest hold that was no false alarm
	reason string

	evidence      map[string]bool // the tasks that have pointed to an outage since the last answer
	evidenceSince task.Millis     // when the first of them was sent
	needed        int             // how many it takes to hold, for wariness after a false alarm
	falseAlarm    time.Time
	doubtful      bool        // the hold ended without an answer to this node: one failure brings it back
	lastSuccess   task.Millis // when the latest attempt that succeeded was sent
	// heldSucceeded says that that attempt's task had been held, so being held is no sign of a bad task.
	heldSucceeded bool
}

// observe learns from an attempt that was sent at a time, and reports whether it is to cost its task nothing.
func (h *hold) observe(t *task.Task, sent task.Millis, report task.Report, probe bool) (free bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last, failingSince := lastSent(t)
	wasHeld := last.Result == task.Held
	if !report.Unavailable {
		if report.Result != task.Failed && sent >= h.lastSuccess {
			h.lastSuccess, h.heldSucceeded = sent, wasHeld
		}
		// A slow answer to a request from before the failures began says nothing against them.
		if len(h.evidence) == 0 || sent >= h.evidenceSince {
			h.answered()
		}
		return false
	}

	h.reason = report.Error
	switch {
	case h.holding() || probe:
		return true
	case h.lastSuccess > sent:
		return false // a later request has succeeded meanwhile
	case h.doubtful || wasHeld && last.At > h.lastSuccess:
		h.since = time.Now() // the outage that was seen before goes on
		return true
	case wasHeld && !h.heldSucceeded:
		return false // it failed before and after others succeeded
	case !wasHeld && t.Failures > 0 && t.LastError == report.Error && h.lastSuccess > max(failingSince, min(last.At, sent.Add(-lately))):
		return false // it fails as it did before others succeeded, and they have since its last attempt, or lately
	}
	return h.addEvidence(t.ID, sent)
}

// lastSent returns the task's latest attempt that reached for the target, if it has had
// one with this key, and when it began to fail as it now does.
func lastSent(t *task.Task) (last task.Event, failingSince task.Millis) {
	for _, e := range slices.Backward(t.History) {
		switch {
		case e.Type == task.Replaced, e.Type == task.Replayed:
			return last, failingSince
		case e.Type != task.Attempted || e.Result == task.Released || e.Result == task.Unknown:
		case last.At == 0:
			last, failingSince = e, e.At
		case e.Error != last.Error:
			return last, failingSince
		default:
			failingSince = e.At
		}
	}
	return last, failingSince
}

// addEvidence reports whether there is enough of it to suspect an outage.
func (h *hold) addEvidence(id string, sent task.Millis) bool {
	if h.evidence == nil {
		h.evidence, h.evidenceSince = map[string]bool{}, sent
	}
	h.evidence[id] = true
	if time.Since(h.falseAlarm) > wariness {
		h.needed = outageEvidence
	}
	if len(h.evidence) >= h.needed {
		h.since = time.Now()
	}
	return len(h.evidence) >= outageEvidence
}

func (h *hold) holding() bool { return !h.since.IsZero() }

func (h *hold) answered() {
	if h.holding() && time.Since(h.since) < falseAlarm {
		h.since, h.falseAlarm = time.Time{}, time.Now()
		h.needed = min(2*max(h.needed, outageEvidence), mostEvidence)
	}
	h.end(false)
}

func (h *hold) end(doubtful bool) {
	if h.holding() {
		h.ended = time.Now()
	}
	h.since, h.evidence, h.doubtful = time.Time{}, nil, doubtful
}

// endInDoubt ends a hold that this node has no task to test with.
func (h *hold) endInDoubt() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.end(true)
}

// disable ends a hold for a queue that is to have none.
func (h *hold) disable() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.end(false)
}

// holdState is a hold at one moment.
type holdState struct {
	since, ended time.Time
	reason       string
}

func (h *hold) state() holdState {
	h.mu.Lock()
	defer h.mu.Unlock()
	return holdState{h.since, h.ended, h.reason}
}

func (s holdState) holding() bool { return !s.since.IsZero() }

// concurrency returns how much of limit may be used, so that a target that has just come back is not flooded.
func (s holdState) concurrency(limit int) int {
	return min(limit, 2<<min(time.Since(s.ended)/rampStep, 20))
}
