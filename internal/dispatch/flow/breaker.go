package flow

import (
	"slices"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const (
	// RunToOpen is how many different tasks in a row must find the target unavailable. Fewer may just be bad tasks.
	// No task can be the cause of a failure to connect, so each of those counts, even of the same task.
	RunToOpen = 20
	// OpenRate is how many requests a second an open breaker lets through. At this rate, a good task
	// behind 2,000 bad ones starts within 5 s.
	OpenRate = 500
	// holdAfter is how long the breaker must be open to be shown as a hold. A run of bad tasks opens it for less.
	holdAfter = 3 * time.Second
	// After a hold, concurrency starts at two and doubles every rampStep, so that a target that is just back is not flooded.
	rampStep = 250 * time.Millisecond
)

// breaker is a circuit breaker. It opens when a run of different tasks has found the target
// unavailable, and any answer closes it. "In a row" goes by when requests were sent, since replies overtake each other.
type breaker struct {
	run      []string  // the ids of the tasks
	runSince time.Time // when the first request of the run was sent
	answered time.Time // when the latest request that got an answer was sent

	openedAt    time.Time // zero while it is closed
	failedAt    time.Time
	reason      string
	unreachable bool
	nextTurn    time.Time // under OpenRate
	heldUntil   time.Time // the end of the latest hold
}

func (b *breaker) open() bool { return !b.openedAt.IsZero() }

func (b *breaker) holding(now time.Time) bool { return b.open() && now.Sub(b.openedAt) >= holdAfter }

func (b *breaker) answer(t Ticket, now time.Time) {
	if t.sent.After(b.answered) {
		b.answered = t.sent
	}
	if t.sent.Before(b.runSince) {
		return // a slow answer from before the run says nothing against it
	}
	if b.holding(now) {
		b.heldUntil = now
	}
	b.run, b.openedAt = nil, time.Time{}
}

// turnAway notes a request that found the target unavailable, and reports whether the breaker was open for it.
func (b *breaker) turnAway(t Ticket, id string, report task.Report, now time.Time) bool {
	if !t.sent.Before(b.answered) {
		if len(b.run) == 0 {
			b.runSince = t.sent
		}
		if len(b.run) < RunToOpen && (report.Unreachable || !slices.Contains(b.run, id)) {
			b.run = append(b.run, id)
		}
		if len(b.run) == RunToOpen && !b.open() {
			b.openedAt = now
		}
		b.failedAt, b.reason, b.unreachable = now, report.Error, report.Unreachable
	}
	return b.open() || t.wasOpen
}

func (b *breaker) pace(now time.Time) time.Duration {
	if !b.open() {
		return 0
	}
	wait := max(b.nextTurn.Sub(now), 0)
	b.nextTurn = now.Add(wait + time.Second/OpenRate)
	return wait
}

func (b *breaker) ramp(now time.Time) int {
	return 2 << min(max(now.Sub(b.heldUntil), 0)/rampStep, 20)
}
