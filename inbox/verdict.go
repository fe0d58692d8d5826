package inbox

import (
	"errors"
	"fmt"
	"time"
)

var (
	// ErrNever matches an error made by Never.
	ErrNever = errors.New("refused for good")
	// ErrSnoozed matches an error made by Snooze or SnoozeUntil.
	ErrSnoozed = errors.New("not yet")
)

// Never is a handler's error for a message that no retry could apply. Nothing
// is recorded, and the task is DEAD until someone replays it.
func Never(reason error) error {
	if reason == nil {
		return ErrNever
	}
	return fmt.Errorf("%w: %w", ErrNever, reason)
}

// Snooze is a handler's error for "not yet". Nothing is recorded, and delayd
// calls again after the delay without spending a retry.
func Snooze(delay time.Duration) error { return snooze{delay: max(delay, 0)} }

// SnoozeUntil is Snooze with a time.
func SnoozeUntil(t time.Time) error {
	if !t.After(time.Now()) {
		return Snooze(0)
	}
	return snooze{until: t}
}

type snooze struct {
	delay time.Duration
	until time.Time // if not zero, delay is ignored
}

func (s snooze) Error() string { return "not yet: snoozed, " + s.header() }
func (s snooze) Unwrap() error { return ErrSnoozed }

// header returns the value of Delayd-Snooze.
func (s snooze) header() string {
	if s.until.IsZero() {
		return fmt.Sprintf("%dms", (s.delay + time.Millisecond - 1).Milliseconds())
	}
	return s.until.UTC().Format(time.RFC3339Nano)
}
