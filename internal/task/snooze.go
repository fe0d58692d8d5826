package task

import (
	"slices"
	"time"
)

const (
	// minSnooze is the least wait. A snooze that asks for less is empty.
	minSnooze = 100 * time.Millisecond
	// freeSnoozes is how many quick snoozes in a row pass before an empty one is stretched.
	freeSnoozes = 5
)

// snoozeSteps are the times from one attempt's start to the next for a task that keeps snoozing for
// nothing. The latest event shows which step a task is on, so no count is stored and the history's
// length does not matter. The steps are not round, lest a real snooze be taken for one.
var snoozeSteps = []Millis{990, 1_980, 3_960, 7_920, 15_840, 31_680, 63_360}

// snoozeEnd returns when a snooze that the receiver has asked for ends.
func (t *Task) snoozeEnd(asked When, now Millis) Millis {
	if t.SnoozesForNothing(asked, now) {
		return t.StartedAt + t.snoozeStep()
	}
	return max(asked.From(now), now.Add(minSnooze))
}

// SnoozesForNothing reports whether a running task's snooze is empty, and will be stretched because of those before it.
func (t *Task) SnoozesForNothing(asked When, now Millis) bool {
	soonest := now.Add(minSnooze)
	return asked.From(now) < soonest && t.StartedAt+t.snoozeStep() > soonest
}

// snoozeStep returns the step that an empty snooze would take the task to, or 0.
func (t *Task) snoozeStep() Millis {
	latest := t.History[max(0, len(t.History)-freeSnoozes):]
	if len(latest) < freeSnoozes || slices.ContainsFunc(latest, func(e Event) bool { return e.Result != Snoozed }) {
		return 0
	}
	last := latest[len(latest)-1]
	if step := slices.Index(snoozeSteps, last.NewTime-last.At); step >= 0 {
		return snoozeSteps[min(step+1, len(snoozeSteps)-1)]
	}
	if slices.ContainsFunc(latest, func(e Event) bool { return e.NewTime-e.At > snoozeSteps[0] }) {
		return 0
	}
	return snoozeSteps[0]
}
