package task

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// snoozer is a task whose attempts start when they are due, and last for took.
type snoozer struct {
	Task
	took time.Duration
}

// snooze ends count attempts alike, and returns the wait after each.
func (s *snoozer) snooze(count int, asked When) (waits []time.Duration) {
	for range count {
		s.State, s.StartedAt = Running, max(s.NextAttemptAt, 1_800_000_000_000)
		now := s.StartedAt.Add(s.took)
		s.Conclude(Report{Result: Snoozed, Snooze: asked, Took: s.took}, Retry{}, now)
		waits = append(waits, s.NextAttemptAt.Sub(now))
	}
	return waits
}

func TestEmptySnoozesGrowToAMinuteAndStayThere(t *testing.T) {
	for _, empty := range []When{{}, {Delay: time.Millisecond}, {At: 1}} {
		s := snoozer{took: 30 * time.Millisecond}
		waits := s.snooze(3*historyLength, empty)
		assert.Equal(t, slices.Repeat([]time.Duration{minSnooze}, freeSnoozes), waits[:freeSnoozes])
		assert.InDelta(t, 1, waits[freeSnoozes].Seconds(), 0.1)
		assert.True(t, slices.IsSorted(waits))
		assert.InDelta(t, 64, waits[len(waits)-1].Seconds(), 1)

		assert.Equal(t, []time.Duration{time.Second}, s.snooze(1, When{Delay: time.Second}), "a real snooze is kept")
		assert.Equal(t, []time.Duration{minSnooze}, s.snooze(1, empty), "and starts the count again")
	}
}

func TestAnHonestReceiverIsNotSlowed(t *testing.T) {
	for _, every := range []time.Duration{minSnooze, 500 * time.Millisecond, time.Second, time.Minute, time.Hour} {
		s := snoozer{took: 3 * time.Millisecond}
		assert.Equal(t, slices.Repeat([]time.Duration{every}, 50), s.snooze(50, When{Delay: every}))
		if every >= time.Second {
			assert.Equal(t, []time.Duration{minSnooze}, s.snooze(1, When{}))
		}
	}
	waitsInsideTheCall := snoozer{took: 5 * time.Second}
	assert.Equal(t, slices.Repeat([]time.Duration{minSnooze}, 50), waitsInsideTheCall.snooze(50, When{}))
}
