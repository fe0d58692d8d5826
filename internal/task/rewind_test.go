package task

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRewind(t *testing.T) {
	const now, ahead = Millis(1_800_000_000_000), Millis(1_800_003_600_000)
	policy := Retry{MaxAttempts: 5, Schedule: []time.Duration{10 * time.Minute}}
	due := func(at, created Millis) Task { return New(1, Spec{ID: "a", When: When{At: at}}, created) }
	running := func(at Millis) Task {
		t := due(now-1000, now-1000)
		t.State, t.Attempts, t.StartedAt, t.LeaseUntil = Running, 1, at, at.Add(time.Minute)
		return t
	}
	ended := func(at Millis, r Report) Task {
		t := running(at)
		t.Conclude(r, policy, at)
		return t
	}
	abandoned := running(now - 1000)
	abandoned.Abandon(policy, ahead)
	firedEarly := ended(ahead, Report{Result: Failed})
	firedEarly.DueAt = now.Add(30 * time.Minute)

	for name, c := range map[string]struct {
		task Task
		want time.Duration // from now to its next attempt
	}{
		"an overdue task is due":                    {due(now-1000, ahead), 0},
		"a task that seemed overdue keeps its time": {due(now.Add(time.Minute), ahead), time.Minute},
		"so does a later one":                       {due(now.Add(2*time.Hour), ahead), 2 * time.Hour},
		"a retry keeps its backoff":                 {ended(ahead, Report{Result: Failed}), 10 * time.Minute},
		"but never comes before the deadline":       {firedEarly, 30 * time.Minute},
		"a lease that the step cut short":           {abandoned, 10 * time.Minute},
		"a snooze until what seemed past":           {ended(ahead, Report{Result: Snoozed, Snooze: When{At: now.Add(time.Minute)}}), minSnooze},
		"a long snooze stays":                       {ended(ahead, Report{Result: Snoozed, Snooze: When{At: now.Add(Day)}}), Day},
		"what the right clock wrote stays":          {ended(now, Report{Result: Snoozed, Snooze: When{Delay: time.Hour}}), time.Hour},
	} {
		c.task.Rewind(time.Hour, policy, now)
		assert.Equal(t, c.want, c.task.NextAttemptAt.Sub(now), name)
		assert.LessOrEqual(t, c.task.CreatedAt, now, name)
		assert.False(t, c.task.Rewind(time.Hour, policy, now+1), "%s: another node finds nothing left to do", name)
	}

	occurrence := New(1, Spec{ID: OccurrenceID("job", ahead+1000), When: When{At: ahead + 1000}}, ahead)
	assert.False(t, occurrence.Rewind(time.Hour, policy, now), "its schedule is about to withdraw it")
	occurrence.Withdraw(Cause{At: ahead})
	assert.False(t, occurrence.Rewind(time.Hour, policy, now), "or to arm it")

	dead := ended(ahead, Report{Result: Refused})
	assert.True(t, dead.Rewind(time.Hour, policy, now))
	assert.Equal(t, now, dead.FinishedAt)
}
