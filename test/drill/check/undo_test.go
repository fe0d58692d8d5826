package check

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// mistaken has a task cancelled in bulk at 1,200, and that undone at 1,600.
func mistaken(t *history.Task) *history.Task {
	bulk, undo := call(history.BulkCancel, 1200, history.OK, history.Row{}), call(history.Undo, 1600, history.OK, history.Row{})
	bulk.Due, undo.Due = at(2000), at(2000)
	t.Final.Events = slices.Insert(t.Final.Events, 0, task.Event{Type: task.CancelledBy, At: 1201, Operation: "mistake"})
	t.Calls = slices.Insert(t.Calls, 1, bulk)
	return with(t, undo)
}

func TestAnUndoBringsBackOnlyWhatNobodyElseCancelled(t *testing.T) {
	fires := func(ms task.Millis) *history.Task { return life(task.Succeeded, succeeds(ms)) }
	paid := func(ms task.Millis) history.Call { return cancel(ms, task.Prevented, row(task.Cancelled, 0)) }
	for name, c := range map[string]struct {
		task *history.Task
		want []Name
	}{
		"no violation: it fires":                      {task: mistaken(fires(2001))},
		"no violation: cancelled singly before":       {task: mistaken(with(life(task.Cancelled), paid(1400)))},
		"no violation: cancelled singly after":        {task: with(mistaken(life(task.Cancelled)), paid(1700))},
		"no violation: an unanswered cancel that won": {task: mistaken(with(life(task.Cancelled), call(history.Cancel, 1400, history.NoReply, history.Row{})))},
		"no violation: replaced meanwhile":            {task: mistaken(replacedAt(1400, task.Prevented, life(0), fires(5001)))},

		"it ignored a single cancel":   {task: mistaken(with(fires(2001), paid(1400))), want: []Name{HonestCancel, Undone, Lifecycle}},
		"it ignored one that it raced": {task: mistaken(with(fires(2001), paid(1601))), want: []Name{HonestCancel, Lifecycle}},
		"it left the task cancelled":   {task: mistaken(life(task.Cancelled)), want: []Name{Undone, Lifecycle}},
		"the task fired early":         {task: mistaken(fires(1700)), want: []Name{NeverEarly}},
		"the task fired late":          {task: mistaken(fires(7001)), want: []Name{OnTime}},
		"the task fired twice":         {task: mistaken(life(task.Succeeded, succeeds(2001), succeeds(2100))), want: []Name{OnceBarFaults}},
		"the task has another time":    {task: edit(mistaken(fires(2001)), func(t *history.Task) { t.Final.DueAt = at(1600) }), want: []Name{Undone}},
		"the bulk cancel missed it":    {task: edit(mistaken(fires(2001)), func(t *history.Task) { t.Final.Events = t.Final.Events[1:] }), want: []Name{Undone}},
		"it fired before the undo":     {want: []Name{Undone}, task: edit(mistaken(fires(2001)), func(t *history.Task) { t.Calls[2].Sent, t.Calls[2].Returned = at(3000), at(3005) })},
		"the task has another key":     {task: edit(mistaken(fires(2001)), func(t *history.Task) { t.Final.Key, t.Callbacks[0].Key = "new", "new" }), want: []Name{Durable}},
		"it was never done":            {task: edit(mistaken(life(task.Cancelled)), func(t *history.Task) { t.Calls[2].Reply = history.Unexpected }), want: []Name{Lifecycle}},
	} {
		t.Run(name, func(t *testing.T) {
			r := judge(nil, c.task)
			assert.ElementsMatch(t, c.want, failed(r), "%v", r.Violations)
		})
	}
	r := judge(nil, mistaken(fires(2001)), mistaken(replacedAt(1400, task.Prevented, life(0), fires(5001))))
	assert.Equal(t, []int{1, 1, 1}, []int{r.Undone, r.PassedOver, r.Replaced})
}
