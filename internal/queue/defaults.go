package queue

import (
	"cmp"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// RetryDefaults holds those of Retry's values that nobody gave, and zero for the others.
//
// Each of them follows from other settings, as max_attempts does from the length of the schedule. So a reply
// carries them, and when it is sent back with a longer schedule, max_attempts is worked out again.
type RetryDefaults struct {
	MaxAttempts int           `json:"max_attempts,omitempty"`
	MinBackoff  time.Duration `json:"min_backoff_ns,omitempty"`
	MaxBackoff  time.Duration `json:"max_backoff_ns,omitempty"`
}

// WithDefaults fills in what was left out, and what is unchanged from RetryDefaults.
func (s Settings) WithDefaults() Settings {
	s.Timeout = cmp.Or(s.Timeout, 10*time.Second)
	s.MaxConcurrency = cmp.Or(s.MaxConcurrency, 64)
	s.Retention = cmp.Or(s.Retention, 7*task.Day)

	r, was := &s.Retry, cmp.Or(s.RetryDefaults, &RetryDefaults{})
	r.MaxAttempts = unless(r.MaxAttempts == was.MaxAttempts, r.MaxAttempts)
	r.MinBackoff = unless(r.MinBackoff == was.MinBackoff, r.MinBackoff)
	r.MaxBackoff = unless(r.MaxBackoff == was.MaxBackoff, r.MaxBackoff)

	d := defaultsFor(*r)
	d = RetryDefaults{unless(r.MaxAttempts != 0, d.MaxAttempts), unless(r.MinBackoff != 0, d.MinBackoff), unless(r.MaxBackoff != 0, d.MaxBackoff)}
	r.MaxAttempts, r.MinBackoff, r.MaxBackoff = cmp.Or(r.MaxAttempts, d.MaxAttempts), cmp.Or(r.MinBackoff, d.MinBackoff), cmp.Or(r.MaxBackoff, d.MaxBackoff)
	s.RetryDefaults = &d
	return s
}

// defaultsFor returns what each value would be if it were left out. One bound's default gives way to the other bound.
func defaultsFor(r task.Retry) RetryDefaults {
	d := RetryDefaults{MaxAttempts: 100, MinBackoff: min(time.Second, cmp.Or(r.MaxBackoff, time.Second)), MaxBackoff: max(5*time.Minute, r.MinBackoff)}
	if len(r.Schedule) > 0 {
		d.MaxAttempts = len(r.Schedule) + 1
	}
	return d
}

// inferDefaults is for settings that were stored without RetryDefaults. A value that equals its default is taken for it.
func inferDefaults(r task.Retry) *RetryDefaults {
	d := defaultsFor(r)
	return &RetryDefaults{
		unless(r.MaxAttempts != d.MaxAttempts, d.MaxAttempts), unless(r.MinBackoff != d.MinBackoff, d.MinBackoff), unless(r.MaxBackoff != d.MaxBackoff, d.MaxBackoff),
	}
}

func unless[T any](drop bool, value T) (kept T) {
	if !drop {
		kept = value
	}
	return kept
}
