package check

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// refused stands for the place of a reschedule that is not in the task's history.
const refused = -1

// movedTo9000 has an outbox reschedule that was committed 5 ms after a time, and applied at a place among its events.
func movedTo9000(ms task.Millis, place int, attempts ...attempt) *history.Task {
	row := reschedule(ms, 9000, history.Committed)
	row.Outbox = true
	t := with(life(task.Succeeded, attempts...), row)
	if t.RowRefused = place == refused; !t.RowRefused {
		t.Final.DueAt = at(9000)
		t.Final.Events = slices.Insert(t.Final.Events, place, task.Event{Type: task.Rescheduled, NewTime: 9000, Origin: task.Origin{Row: 1}})
	}
	for i, cb := range t.Callbacks {
		if cb.At >= at(9000) {
			t.Callbacks[i].DueAt = at(9000)
		}
	}
	return t
}

func failsSlowly(ms, next task.Millis) attempt {
	return attempt{at: ms, next: next, answer: task.Failed, recorded: task.Failed, status: 500, took: 1000}
}

func TestADeadlineThatWasMovedStaysMoved(t *testing.T) {
	for name, c := range map[string]struct {
		task   *history.Task
		faults []history.Fault
		want   []Name
		met    int
	}{
		"a retry before the new time":       {task: movedTo9000(2100, 0, failsSlowly(2001, 3200), succeeds(3200)), want: []Name{StaysMoved}, met: 1},
		"refused while it was running":      {task: movedTo9000(2100, refused, failsSlowly(2001, 3200), failsSlowly(3200, 4400), succeeds(4400)), want: []Name{StaysMoved}},
		"committed 2 s ahead, and refused":  {task: movedTo9000(995, refused, succeeds(3000)), want: []Name{StaysMoved}},
		"committed 2 s ahead, and too late": {task: movedTo9000(995, 0, failsSlowly(3000, 9000), succeeds(9000)), want: []Name{StaysMoved}},
		"too late with only a node down":    {task: movedTo9000(995, refused, succeeds(3000)), faults: fault(0, 4000, ""), want: []Name{StaysMoved}},
		"applied, and claimed all the same": {want: []Name{NeverEarly}, met: 1,
			task: edit(movedTo9000(1500, 0, succeeds(2001)), func(t *history.Task) { t.Callbacks[0].DueAt = at(9000) })},
		"late after the new time": {task: movedTo9000(2100, 0, failsSlowly(2001, 9000), succeeds(14_001)), want: []Name{OnTime}, met: 1},

		"no violation: it met an attempt that failed":    {task: movedTo9000(2100, 0, failsSlowly(2001, 9000), succeeds(9000)), met: 1},
		"no violation: it met an attempt that succeeded": {task: movedTo9000(1990, 0, succeeds(2001)), met: 1},
		"no violation: it came between two attempts":     {task: movedTo9000(3050, 1, failsSlowly(2001, 3200), succeeds(9000))},
		"no violation: under 2 s ahead, and refused":     {task: movedTo9000(996, refused, succeeds(3000))},
		"no violation: too late after the store was down": {
			task: movedTo9000(1100, refused, succeeds(8000)), faults: fault(1200, 5000, history.StoreDown)},
	} {
		t.Run(name, func(t *testing.T) {
			r := judge(c.faults, c.task)
			assert.ElementsMatch(t, c.want, failed(r), "%v", r.Violations)
			assert.Equal(t, c.met, r.MovedInFlight)
		})
	}
}
