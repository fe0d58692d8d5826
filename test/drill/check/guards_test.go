package check

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

func guarded(end task.State, attempts ...attempt) *history.Task {
	return edit(life(end, attempts...), func(t *history.Task) { t.Queue = "guarded" })
}

// crowd makes count tasks, and gives each a time that is gap later than the last one's.
func crowd(count int, gap task.Millis, each func(later task.Millis) *history.Task) (tasks []*history.Task) {
	for n := range count {
		tasks = append(tasks, each(task.Millis(n)*gap))
	}
	return tasks
}

func unavailable(ms, next task.Millis, result task.Result) attempt {
	return attempt{at: ms, next: next, answer: task.Failed, recorded: result, status: 503}
}

func TestBadTasksDieAndDelayNoOthers(t *testing.T) {
	bad := func(end task.State, last task.Millis) *history.Task {
		return edit(guarded(end, unavailable(2001, last, task.Failed), unavailable(last, 0, task.Failed)), func(t *history.Task) { t.Bad = true })
	}
	beside := func(t *history.Task) []Name { return failed(judge(fault(2000, 12_000, history.BadTasks), t)) }
	assert.Empty(t, beside(guarded(task.Succeeded, succeeds(7000))))
	assert.ElementsMatch(t, []Name{NoBadNeighbour, OnTime}, beside(guarded(task.Succeeded, succeeds(7001))))
	assert.Empty(t, beside(bad(task.Dead, 32_000)))
	assert.Equal(t, []Name{NoBadNeighbour}, beside(bad(task.Dead, 32_001)))
	assert.ElementsMatch(t, []Name{NoBadNeighbour, Durable}, beside(bad(task.Retrying, 3000)))
}

func TestAnOutageOfTheReceiverIsHeld(t *testing.T) {
	// The outage lasts from 2,000 to 12,000, and the tasks go at max_rate after it.
	outage := func(count int, result task.Result, tries ...task.Millis) Result {
		return judge(fault(2000, 12_000, history.ReceiverDown), crowd(count, 10, func(later task.Millis) *history.Task {
			var attempts []attempt
			for _, ms := range tries {
				attempts = append(attempts, unavailable(ms+later, ms+later, result))
			}
			return guarded(task.Succeeded, append(attempts, succeeds(16_500+later))...)
		})...)
	}
	held := outage(200, task.Held, 2001)
	assert.Empty(t, held.Violations)
	assert.Equal(t, []ReceiverOutage{{Due: 200, Requests: 200}}, held.ReceiverOutages)

	assert.Empty(t, failed(outage(3*spentPerNode, task.Failed, 2001)))
	assert.Equal(t, []Name{OutageHeld}, failed(outage(3*spentPerNode+1, task.Failed, 2001)), "retries spent")
	assert.Equal(t, []Name{OutageHeld}, failed(outage(200, task.Held, 2001, 4500)), "every task tried again")
	assert.Equal(t, []Name{OutageHeld}, failed(outage(1000, task.Held, 2001)), "probes that do not slow down")

	slow := judge(fault(2000, 12_000, history.ReceiverDown), guarded(task.Succeeded, succeeds(17_100)))
	assert.Equal(t, []Name{OnTime}, failed(slow), "a hold that outlasts the outage")
}

func TestMaxRateIsACeiling(t *testing.T) {
	every := func(gap task.Millis, count int) []*history.Task {
		return crowd(count, gap, func(later task.Millis) *history.Task { return guarded(task.Succeeded, succeeds(3000+later)) })
	}
	assert.Empty(t, failed(judge(nil, every(10, 400)...)))
	assert.Empty(t, failed(judge(nil, every(0, 100)...)), "a second's worth at once")
	assert.Equal(t, []Name{MaxRate}, failed(judge(nil, every(7, 500)...)), "steadily too fast")
	assert.Equal(t, []Name{MaxRate}, failed(judge(nil, slices.Concat(every(0, 110), []*history.Task{guarded(task.Succeeded, succeeds(2001))})...)), "a lull saves nothing up")
}
