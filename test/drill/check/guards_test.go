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
	beside := func(t *history.Task) []Name { return failed(judge(trouble(2000, 12_000, history.BadTasks), t)) }
	assert.Empty(t, beside(guarded(task.Succeeded, succeeds(7000))))
	assert.ElementsMatch(t, []Name{NoBadNeighbour, OnTime}, beside(guarded(task.Succeeded, succeeds(7001))))
	assert.Empty(t, beside(bad(task.Dead, 32_000)))
	assert.Equal(t, []Name{NoBadNeighbour}, beside(bad(task.Dead, 32_001)))
	assert.ElementsMatch(t, []Name{NoBadNeighbour, Durable}, beside(bad(task.Retrying, 3000)))
}

func TestAGroupThatHangsHoldsHalfOfTheSlotsAndDelaysNoOther(t *testing.T) {
	fair := func(start task.Millis, hung ...history.Time) []Name {
		h := drillOn(history.Queue{Fair: true, MaxConcurrency: 4}, nil, life(task.Succeeded, succeeds(start)))
		h.Hung = hung
		return failed(Run(h))
	}
	half := slices.Repeat([]history.Time{at(2000)}, 6)
	assert.Empty(t, fair(7000, append(half, at(4000))...))
	assert.Equal(t, []Name{FairShare}, fair(7000, append(half, at(2999))...))
	assert.ElementsMatch(t, []Name{NoBadNeighbour, OnTime}, fair(7001))
}

func TestATaskOfABatchPaysOnlyForItself(t *testing.T) {
	// The task's first attempt is in a batch, and its second succeeds.
	batch := func(size int, mishap history.Mishap, answer, result task.Result) []Name {
		order := life(task.Succeeded, attempt{at: 2001, next: 5000, answer: answer, recorded: result, took: 2000}, succeeds(5000))
		order.Callbacks[0].Batch, order.Callbacks[0].Mishap = size, mishap
		return failed(Run(drillOn(history.Queue{MaxBatch: 8}, nil, order)))
	}
	for mishap, answer := range map[history.Mishap]task.Result{history.BatchFailed: task.Failed, history.LeftOut: task.Failed, history.BatchStalled: task.Accepted} {
		assert.Empty(t, batch(2, mishap, answer, task.Held), mishap)
		assert.Empty(t, batch(1, mishap, answer, task.Failed), mishap)
		assert.Equal(t, []Name{Batches}, batch(2, mishap, answer, task.Failed), mishap)
	}
	assert.Empty(t, batch(8, "", task.Failed, task.Failed), "a result that names it")
	assert.Equal(t, []Name{Batches}, batch(9, "", task.Failed, task.Failed), "past max_batch")
	assert.Equal(t, []Name{Batches}, batch(8, "", task.Accepted, task.Failed), "a success whose reply was lost")
	assert.Equal(t, []Name{CurrentAttempt}, batch(8, history.LeftOut, task.Failed, task.Accepted), "left out, and taken for a success")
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
