package check

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// outage lasts from 2,000 to 12,000. Each of its tasks is tried at the given times, 10 ms after the task before, and succeeds after it.
func outage(harm history.Harm, count int, result task.Result, tries ...task.Millis) Result {
	return judge(trouble(2000, 12_000, harm), crowd(count, 10, func(later task.Millis) *history.Task {
		var attempts []attempt
		for _, ms := range tries {
			a := unavailable(ms+later, ms+later, result)
			if harm == history.NoConnection {
				a.answer, a.status = 0, 0
			}
			attempts = append(attempts, a)
		}
		return guarded(task.Succeeded, append(attempts, succeeds(12_500+later))...)
	})...)
}

func TestAReceiverThatAnswers503SeesEachTaskOnce(t *testing.T) {
	const down = history.ReceiverDown
	held := outage(down, 900, task.Held, 2001)
	assert.Empty(t, held.Violations)
	assert.Equal(t, []ReceiverOutage{{Harm: down, Attempts: 900}}, held.ReceiverOutages)

	assert.Empty(t, failed(outage(down, 75, task.Failed, 2001)))
	assert.Equal(t, []Name{OutageHeld}, failed(outage(down, 76, task.Failed, 2001)), "retries spent")
	assert.Empty(t, failed(outage(down, 225, task.Held, 2001, 4500)))
	assert.Equal(t, []Name{OutageHeld}, failed(outage(down, 226, task.Held, 2001, 4500)), "every task tried again")
	assert.Empty(t, failed(outage(down, 75, task.Held, 2001, 8000)))
	assert.Equal(t, []Name{OutageHeld}, failed(outage(down, 76, task.Held, 2001, 8000)), "too many probes")

	slow := judge(trouble(2000, 12_000, down), guarded(task.Succeeded, succeeds(17_100)))
	assert.Equal(t, []Name{OnTime}, failed(slow), "a hold that outlasts the outage")
}

func TestWithNoConnectionOnlyProbesAreClaimed(t *testing.T) {
	const refused = history.NoConnection
	held := outage(refused, 75, task.Held, 8000)
	assert.Empty(t, held.Violations)
	assert.Equal(t, []ReceiverOutage{{Harm: refused, Attempts: 75, Probes: 75, LateProbes: 75}}, held.ReceiverOutages)
	assert.Equal(t, []Name{OutageHeld}, failed(outage(refused, 76, task.Held, 8000)), "each task is claimed as it falls due")
	assert.Equal(t, []Name{OutageHeld}, failed(outage(refused, 76, task.Failed, 2001)), "retries spent")
}

func TestAWaveEndsInTimeWithFewRepeats(t *testing.T) {
	// The work needs 10 s, and three nodes have 4 slots each.
	wave := func(tasks ...*history.Task) Result {
		return judge(trouble(2000, 12_000, history.Wave), append(tasks, guarded(task.Succeeded, succeeds(2001)))...)
	}
	inTime, late := guarded(task.Succeeded, succeeds(17_000)), guarded(task.Succeeded, succeeds(17_001))
	assert.Empty(t, failed(wave(inTime)))
	assert.Equal(t, []Wave{{Tasks: 2, Work: 10 * time.Second, Took: 15 * time.Second}}, wave(inTime).Waves)
	assert.Equal(t, []Name{FindsCapacity}, failed(wave(late)))

	timeout := attempt{at: 2001, next: 4200, answer: task.Accepted, recorded: task.Failed, took: 2000}
	repeated := []*history.Task{guarded(task.Succeeded, timeout, succeeds(4200))}
	assert.Empty(t, failed(wave(slices.Repeat(repeated, 12)...)))
	assert.Equal(t, []Name{FindsCapacity}, failed(wave(slices.Repeat(repeated, 13)...)))

	again := timeout
	again.at = 4200
	assert.Equal(t, []Name{FindsCapacity}, failed(wave(guarded(task.Dead, timeout, again))), "a task that died in the line")
}
