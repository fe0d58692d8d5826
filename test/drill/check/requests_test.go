package check

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// moved is a task that the store moved to each of these times in turn, and sent at the last.
func moved(times ...task.Millis) *history.Task {
	last := times[len(times)-1]
	t := life(task.Succeeded, succeeds(last+1))
	t.Final.DueAt, t.Callbacks[0].DueAt = at(last), at(last)
	for i, to := range times {
		t.Final.Events = slices.Insert(t.Final.Events, i, task.Event{Type: task.Rescheduled, NewTime: to})
	}
	return t
}

func TestARequestThatIsSentTwiceIsAppliedOnce(t *testing.T) {
	first, second := reschedule(1100, 3000, history.OK), reschedule(1200, 5000, history.OK)
	unanswered := reschedule(1100, 3000, history.NoReply)
	firstAgain := func(shows task.Millis) history.Call {
		c := reschedule(1300, 3000, history.OK)
		c.Row.DueAt = at(shows)
		return c
	}
	replay := func(ms task.Millis, reply history.Reply, shown history.Row) history.Call {
		c := call(history.Replay, ms, reply, shown)
		c.Request = "replay"
		return c
	}
	// Each replay is followed by an attempt, which is refused like the first.
	replayed := func(times int) *history.Task {
		var attempts []attempt
		for n := range times + 1 {
			attempts = append(attempts, attempt{at: task.Millis(2001 + 1000*n), answer: task.Refused, recorded: task.Refused})
		}
		t := with(life(task.Dead, attempts...), replay(2900, history.OK, row(task.Retrying, 1)))
		for n := range times {
			t.Final.Events = slices.Insert(t.Final.Events, 2*n+1, task.Event{Type: task.Replayed, NewTime: task.Millis(2901 + 1000*n)})
		}
		return t
	}
	for name, c := range map[string]struct {
		task *history.Task
		want []Name
	}{
		"a late retry that moved it back": {with(moved(3000, 5000, 3000), first, second, firstAgain(3000)), []Name{AppliedOnce, NeverEarly, Lifecycle}},
		"one that left no event":          {with(moved(3000), first, second, firstAgain(5000)), []Name{NeverEarly, Lifecycle}},
		"a retry answered as at first":    {with(moved(3000, 5000), first, second, firstAgain(3000)), []Name{Lifecycle}},
		"a stalled try that came after its retry and the next request": {
			with(moved(3000, 5000, 3000), reschedule(1050, 3000, history.NoReply), first, second), []Name{AppliedOnce, NeverEarly, Lifecycle}},
		"a replay that ran twice": {with(replayed(2), call(history.Get, 3800, history.OK, row(task.Dead, 2)),
			replay(3900, history.OK, row(task.Retrying, 2))), []Name{AppliedOnce, Lifecycle}},
		"a retry that was refused": {with(replayed(1), replay(2950, history.WrongState, history.Row{})), []Name{Lifecycle}},

		"no violation: a late retry that changed nothing": {task: with(moved(3000, 5000), first, second, firstAgain(5000))},
		"no violation: a lost request, applied late":      {task: with(moved(5000, 3000), unanswered, second, firstAgain(3000))},
		"no violation: an unanswered request that won":    {task: with(moved(3000, 5000), unanswered, second, firstAgain(5000))},
		"no violation: a replay that changed nothing":     {task: with(replayed(1), replay(3900, history.OK, row(task.Dead, 2)))},
	} {
		t.Run(name, func(t *testing.T) {
			r := judge(nil, c.task)
			assert.ElementsMatch(t, c.want, failed(r), "%v", r.Violations)
		})
	}
}
