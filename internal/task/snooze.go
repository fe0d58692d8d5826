package task

import "time"

// minSnooze keeps a receiver that snoozes into the past from spinning.
const minSnooze = 100 * time.Millisecond

// snoozeEnd returns when a snooze that the receiver has asked for ends.
func (t *Task) snoozeEnd(asked When, now Millis) Millis {
	return max(asked.From(now), now.Add(minSnooze))
}
