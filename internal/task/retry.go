package task

import (
	"math/rand/v2"
	"time"
)

// Retry says how often, and how far apart, a failing task is tried.
type Retry struct {
	MaxAttempts int             `json:"max_attempts"`
	MinBackoff  time.Duration   `json:"min_backoff_ns"`
	MaxBackoff  time.Duration   `json:"max_backoff_ns"`
	Schedule    []time.Duration `json:"schedule_ns,omitempty"` // the waits, in place of doubling; the last repeats
}

// Backoff returns the wait after a task's nth failure. A receiver's
// Retry-After can lengthen it, up to MaxBackoff.
func (r Retry) Backoff(failures int, retryAfter time.Duration) time.Duration {
	if len(r.Schedule) > 0 {
		return max(r.Schedule[min(failures, len(r.Schedule))-1], min(retryAfter, r.MaxBackoff))
	}
	wait := r.MinBackoff
	for n := 1; n < failures && wait < r.MaxBackoff; n++ {
		wait *= 2
	}
	wait = min(max(wait, retryAfter), r.MaxBackoff)
	return wait + rand.N(wait/5+1)
}
