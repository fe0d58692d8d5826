package check

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// Times are in milliseconds. Tasks are scheduled at 1,000 and due at 2,000, and the lease is 7,000.
func at(ms task.Millis) history.Time { return history.At(ms) }

func row(state task.State, attempts int) history.Row {
	return history.Row{Key: "k", State: state, Attempts: attempts, DueAt: at(2000)}
}

func call(op history.Op, ms task.Millis, reply history.Reply, shown history.Row) history.Call {
	return history.Call{Op: op, Sent: at(ms), Returned: at(ms + 5), Reply: reply, Row: shown}
}

func cancel(ms task.Millis, outcome task.Outcome, shown history.Row) history.Call {
	c := call(history.Cancel, ms, history.OK, shown)
	c.Outcome = outcome
	return c
}

func reschedule(ms, due task.Millis, reply history.Reply) history.Call {
	c := call(history.Reschedule, ms, reply, row(task.Scheduled, 0))
	c.Request, c.Due, c.Row.DueAt = fmt.Sprint("to ", due), at(due), at(due)
	return c
}

// attempt is one as the store and the receiver saw it. With no answer, it never arrived.
type attempt struct {
	at, next         task.Millis
	answer, recorded task.Result
	status           int
	took             int64
}

func succeeds(ms task.Millis) attempt {
	return attempt{at: ms, answer: task.Accepted, recorded: task.Accepted, status: 204}
}

func abandoned(answer task.Result) attempt {
	return attempt{at: 2001, next: 2000, answer: answer, recorded: task.Unknown}
}

func life(end task.State, attempts ...attempt) *history.Task {
	schedule := call(history.Schedule, 1000, history.OK, row(task.Scheduled, 0))
	schedule.Due, schedule.Created = at(2000), true
	t := &history.Task{Queue: "plain", ID: "order", Calls: []history.Call{schedule},
		Final: &history.Stored{Row: row(end, len(attempts)), CreatedAt: at(1001)}}
	for i, a := range attempts {
		t.Final.Events = append(t.Final.Events, task.Event{Type: task.Attempted, At: a.at, Attempt: i + 1, Result: a.recorded, Status: a.status, TookMS: a.took, NewTime: a.next})
		if a.answer != 0 {
			t.Callbacks = append(t.Callbacks, history.Callback{At: at(a.at + 1), Answered: at(a.at + 2), Key: "k", Attempt: i + 1, DueAt: at(2000), Answer: a.answer})
		}
		if a.answer == task.Accepted {
			t.Effects = 1
		}
	}
	return t
}

// pulledTwice is a task whose first worker let the lease run out at 9,001, which a node noticed just before the second attempt.
func pulledTwice(answer task.Result, second task.Millis) *history.Task {
	t := life(task.Succeeded, attempt{at: 2001, next: second, answer: answer, recorded: task.Failed, took: 7000}, succeeds(second))
	t.Queue, t.Final.Events[0].Error = "pull", "the lease ran out before a worker acknowledged the task"
	return t
}

func with(t *history.Task, calls ...history.Call) *history.Task {
	t.Calls = append(t.Calls, calls...)
	return t
}

func edit(t *history.Task, change func(*history.Task)) *history.Task {
	change(t)
	return t
}

func span(from, to task.Millis) history.Span { return history.Span{From: at(from), To: at(to)} }

func fault(from, to task.Millis, harm history.Harm) []history.Fault {
	return []history.Fault{{Span: span(from, to), Harm: harm}}
}

// trouble is a fault of the guarded queue's receiver.
func trouble(from, to task.Millis, harm history.Harm) []history.Fault {
	return []history.Fault{{Span: span(from, to), Harm: harm, Queue: "guarded"}}
}

func drill(faults []history.Fault, tasks ...*history.Task) *history.History {
	return &history.History{
		Timeout: 2 * time.Second, Lease: 7 * time.Second, Nodes: 3, End: at(100_000), Faults: faults, Tasks: tasks,
		Queues: map[string]history.Queue{"plain": {MaxAttempts: 2}, "pull": {MaxAttempts: 2, Pull: true},
			"guarded": {MaxAttempts: 2, MaxConcurrency: 4, MaxRate: 100, Holds: true}},
	}
}

// drillOn is a drill whose plain queue has other settings.
func drillOn(q history.Queue, faults []history.Fault, tasks ...*history.Task) *history.History {
	h := drill(faults, tasks...)
	h.Queues["plain"] = q
	return h
}

func overloaded(h *history.History, when ...history.Span) *history.History {
	h.Overloads = when
	return h
}

func judge(faults []history.Fault, tasks ...*history.Task) Result {
	return Run(drill(faults, tasks...))
}

func failed(r Result) []Name { return slices.Collect(maps.Keys(r.Violations)) }

func TestEachViolationFailsItsCheck(t *testing.T) {
	good := func() *history.Task { return life(task.Succeeded, succeeds(2001)) }
	failure := attempt{at: 2001, next: 3000, answer: task.Failed, recorded: task.Failed, status: 500}
	nodeFault := fault(2000, 4000, "")
	for name, c := range map[string]struct {
		task   *history.Task
		faults []history.Fault
		want   []Name
	}{
		"a task that vanished":   {task: edit(life(0), func(t *history.Task) { t.Final = nil }), want: []Name{Durable, Lifecycle}},
		"a task that never ran":  {task: life(task.Scheduled), want: []Name{Durable}},
		"a task that is stuck":   {task: life(task.Running, abandoned(0)), want: []Name{Durable}},
		"a task that was reborn": {task: edit(good(), func(t *history.Task) { t.Calls[0].Row.Key = "old" }), want: []Name{Durable}},
		"a changed payload":      {task: edit(good(), func(t *history.Task) { t.Callbacks[0].Garbled = true }), want: []Name{Durable}},
		"dead too soon":          {task: life(task.Dead, failure), want: []Name{Durable}},
		"cancelled by nobody":    {task: life(task.Cancelled), want: []Name{Durable, Lifecycle}},
		"success with no callback": {
			task: life(task.Succeeded, attempt{at: 2001, recorded: task.Accepted}), want: []Name{Durable, CurrentAttempt}},
		"a committed outbox row that vanished": {task: &history.Task{
			Calls: []history.Call{call(history.Schedule, 1000, history.Committed, history.Row{})}}, want: []Name{Durable, Lifecycle}},

		"an outbox reschedule that vanished": {task: with(good(), reschedule(1500, 5000, history.Committed)), want: []Name{Durable}},
		"no violation: an outbox reschedule whose schedule never committed": {task: &history.Task{RowRefused: true, Calls: []history.Call{
			call(history.Schedule, 1000, history.NoReply, history.Row{}), reschedule(1500, 5000, history.Committed)}}},
		"no violation: an outbox reschedule that was refused": {
			task: edit(with(good(), reschedule(1999, 5000, history.Committed)), func(t *history.Task) { t.RowRefused = true })},

		"a claim one millisecond early": {task: life(task.Succeeded, succeeds(1999)), want: []Name{NeverEarly}},
		"a callback that the store misdates": {
			task: edit(good(), func(t *history.Task) { t.Callbacks[0].At = at(1500) }), want: []Name{NeverEarly}},
		"a reschedule that was ignored": {task: with(good(), reschedule(1500, 5000, history.OK)), want: []Name{NeverEarly, Lifecycle}},
		"a backoff cut short":           {task: life(task.Succeeded, failure, succeeds(2900)), want: []Name{NeverEarly}},
		"a snooze cut short": {task: edit(life(task.Succeeded, attempt{at: 2001, next: 2100, answer: task.Snoozed, recorded: task.Snoozed}, succeeds(2200)),
			func(t *history.Task) { t.Callbacks[0].SnoozeUntil = at(3000) }), want: []Name{NeverEarly}},

		"late":                             {task: life(task.Succeeded, succeeds(7001)), want: []Name{OnTime}},
		"late with only a node down":       {task: life(task.Succeeded, succeeds(7001)), faults: fault(0, 9000, ""), want: []Name{OnTime}},
		"late beside a shard that is down": {task: life(task.Succeeded, succeeds(7001)), faults: fault(0, 9000, history.ShardDown), want: []Name{OnTime}},
		"no violation: late on the shard that is down": {faults: fault(0, 9000, history.ShardDown),
			task: edit(life(task.Succeeded, succeeds(9001)), func(t *history.Task) { t.Final.Shard = history.LostShard })},
		"late after the store was back":                {task: life(task.Succeeded, succeeds(9001)), faults: fault(0, 4000, history.StoreDown), want: []Name{OnTime}},
		"late with the receiver of another queue down": {task: life(task.Succeeded, succeeds(7001)), faults: trouble(0, 9000, history.ReceiverDown), want: []Name{OnTime}},
		"an outbox row that waited": {want: []Name{OnTime}, task: edit(life(task.Succeeded, succeeds(6101)),
			func(t *history.Task) { t.Calls[0].Reply, t.Final.CreatedAt = history.Committed, at(6100) })},
		"no violation: a schedule with a request_id": {task: edit(good(), func(t *history.Task) {
			t.Final.Events = slices.Insert(t.Final.Events, 0, task.Event{Type: task.Created})
			t.Final.DueAt, t.Final.Events[1].At, t.Callbacks[0].At = at(9000), 9001, at(9002)
		})},
		"a late retry":    {task: life(task.Succeeded, failure, succeeds(8001)), want: []Name{OnTime}},
		"a slow recovery": {task: life(task.Succeeded, abandoned(0), succeeds(14_002)), faults: nodeFault, want: []Name{Recovery}},

		"a worker's lease that was left too long":          {task: pulledTwice(0, 15_002), faults: nodeFault, want: []Name{Recovery}},
		"a worker's result that was lost with no fault":    {task: pulledTwice(task.Accepted, 10_000), want: []Name{OnceBarFaults}},
		"no violation: a repeat after a worker was killed": {task: pulledTwice(task.Accepted, 15_001), faults: nodeFault},

		"a repeat with no fault": {task: life(task.Succeeded, abandoned(task.Accepted), succeeds(9500)), want: []Name{OnceBarFaults}},
		"a repeat after no reply that was no timeout": {want: []Name{OnceBarFaults},
			task: life(task.Succeeded, attempt{at: 2001, next: 4200, answer: task.Accepted, recorded: task.Failed, took: 5}, succeeds(4200))},
		"a repeat in a fault of the receiver's": {task: life(task.Succeeded, abandoned(task.Accepted), succeeds(9500)),
			faults: trouble(2000, 4000, history.BadTasks), want: []Name{OnceBarFaults}},
		"a repeat after a step of the store's clock": {task: life(task.Succeeded, abandoned(task.Accepted), succeeds(9500)),
			faults: fault(0, 1900, history.ClockStepped), want: []Name{OnceBarFaults}},
		"a repeat long after a fault": {task: life(task.Succeeded, abandoned(task.Accepted), succeeds(9500)),
			faults: fault(-20_000, -11_000, ""), want: []Name{OnceBarFaults}},
		"one attempt sent twice": {
			task: edit(good(), func(t *history.Task) { t.Callbacks = append(t.Callbacks, t.Callbacks[0]) }), want: []Name{OnceBarFaults}},
		"one attempt sent twice in a fault": {faults: nodeFault,
			task: edit(good(), func(t *history.Task) { t.Callbacks = append(t.Callbacks, t.Callbacks[0]) }), want: []Name{OnceBarFaults}},
		"a recorded success repeated in a fault": {faults: nodeFault,
			task: life(task.Succeeded, succeeds(2001), succeeds(2100)), want: []Name{OnceBarFaults}},
		"another key": {task: edit(good(), func(t *history.Task) { t.Callbacks[0].Key = "new" }), want: []Name{OnceBarFaults}},

		"a stale attempt's result": {task: edit(good(), func(t *history.Task) { t.Final.Attempts = 2 }), faults: nodeFault, want: []Name{CurrentAttempt}},
		"released, yet sent": {task: life(task.Succeeded, attempt{at: 2001, next: 2000, answer: task.Failed, recorded: task.Released}, succeeds(2100)),
			want: []Name{CurrentAttempt}},

		"two effects": {task: edit(good(), func(t *history.Task) { t.Effects = 2 }), want: []Name{EffectOnce}},
		"no effect":   {task: edit(good(), func(t *history.Task) { t.Effects = 0 }), want: []Name{EffectOnce}},

		"a false PREVENTED": {task: with(good(), cancel(1999, task.Prevented, row(task.Cancelled, 0))), want: []Name{HonestCancel, Lifecycle}},
		"a cancel that was overwritten": {
			task: with(good(), cancel(2001, task.MaybeDelivered, row(task.Cancelled, 1))), want: []Name{Lifecycle}},
		"a cancel that changed its answer": {task: with(life(task.Cancelled),
			cancel(1500, task.Prevented, row(task.Cancelled, 0)), cancel(1600, task.MaybeDelivered, row(task.Cancelled, 0))), want: []Name{Lifecycle}},
		"created twice":                {task: with(good(), good().Calls[0]), want: []Name{Lifecycle}},
		"not found once stored":        {task: with(good(), reschedule(1500, 5000, history.NotFound)), want: []Name{FreshAnswers, Lifecycle}},
		"a read that does not find it": {task: with(good(), call(history.Get, 1500, history.NotFound, history.Row{})), want: []Name{FreshAnswers, Lifecycle}},
		"a read that goes back in time": {want: []Name{FreshAnswers, Lifecycle}, task: with(good(),
			call(history.Get, 2100, history.OK, row(task.Succeeded, 1)), call(history.Get, 2200, history.OK, row(task.Scheduled, 0)))},
		"no violation: a read that overlaps the schedule": {task: with(good(), call(history.Get, 1002, history.NotFound, history.Row{}))},
		"a replay of a success":                           {task: with(good(), call(history.Replay, 3000, history.OK, row(task.Retrying, 1))), want: []Name{Lifecycle}},
		"an internal error":                               {task: with(good(), call(history.Cancel, 3000, history.Unexpected, history.Row{})), want: []Name{Lifecycle}},
		"a rolled-back schedule that ran": {
			task: edit(good(), func(t *history.Task) { t.Calls[0].Reply = history.RolledBack }), want: []Name{Lifecycle}},

		"no violation: on time":                     {task: good()},
		"no violation: a retry":                     {task: life(task.Succeeded, failure, succeeds(3000))},
		"no violation: prevented":                   {task: with(life(task.Cancelled), cancel(1999, task.Prevented, row(task.Cancelled, 0)))},
		"no violation: cancelled too late":          {task: with(good(), cancel(2100, task.Delivered, row(task.Succeeded, 1)))},
		"no violation: late while the store is out": {task: life(task.Succeeded, succeeds(20_000)), faults: fault(3000, 16_000, history.StoreDown)},
		"no violation: a repeat after a fault":      {task: life(task.Succeeded, abandoned(task.Accepted), succeeds(14_001)), faults: nodeFault},
		"no violation: a repeat after a timeout": {
			task: life(task.Succeeded, attempt{at: 2001, next: 4200, answer: task.Accepted, recorded: task.Failed, took: 2000}, succeeds(4200))},
		"no violation: a claim handed back":                {task: life(task.Succeeded, attempt{at: 2001, next: 2000, recorded: task.Released}, succeeds(5600))},
		"no violation: an unanswered cancel that was lost": {task: with(good(), call(history.Cancel, 1500, history.NoReply, history.Row{}))},
		"no violation: an unanswered cancel that won": {
			task: with(life(task.Cancelled), slices.Repeat([]history.Call{call(history.Cancel, 1500, history.NoReply, history.Row{})}, 30)...)},
		"no violation: an unanswered reschedule":          {task: with(good(), reschedule(1500, 5000, history.NoReply))},
		"no violation: an unanswered schedule, not there": {task: &history.Task{Calls: []history.Call{call(history.Schedule, 1000, history.NoReply, history.Row{})}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := judge(c.faults, c.task)
			assert.ElementsMatch(t, c.want, failed(r), "%v", r.Violations)
		})
	}
}

func TestMemoryPastTheLimitIsNotBounded(t *testing.T) {
	assert.Empty(t, failed(Run(&history.History{PeakMemory: 256 << 20})))
	assert.Equal(t, []Name{Bounded}, failed(Run(&history.History{PeakMemory: 257 << 20})))
}

func TestABackendThatLeavesTheWakingToTheSweepIsNotOnTime(t *testing.T) {
	swept := slices.Repeat([]*history.Task{life(task.Succeeded, succeeds(4100))}, enoughForMedian)
	assert.Equal(t, []Name{OnTime}, failed(judge(nil, swept...)))
	assert.Empty(t, failed(judge(fault(1000, 3000, ""), swept...)), "it may while it is down")
}

func TestAnOccurrenceIsMissedOnlyInALongOutageOfTheStore(t *testing.T) {
	owed := &history.Task{Queue: "plain", ID: task.OccurrenceID("tick", 20_000), Calls: []history.Call{call(history.Schedule, 1000, history.Committed, history.Row{})}}
	latest, long := history.Queue{Recurring: true, LatestOnly: true}, fault(11_000, 16_000, history.StoreDown)
	r := Run(drillOn(latest, long, owed))
	assert.Empty(t, r.Violations)
	assert.Equal(t, 1, r.Missed)
	for name, h := range map[string]*history.History{
		"no outage":       drillOn(latest, fault(11_000, 21_000, history.NodeLost), owed),
		"a short outage":  drillOn(latest, fault(17_000, 21_000, history.StoreDown), owed),
		"an earlier one":  drillOn(latest, fault(4000, 14_000, history.StoreDown), owed),
		"catch_up of ALL": drillOn(history.Queue{Recurring: true}, long, owed),
	} {
		assert.Contains(t, failed(Run(h)), Durable, name)
	}
}

func TestAnOverloadExcusesLatenessAndIsReported(t *testing.T) {
	r := Run(overloaded(drill(nil, life(task.Succeeded, succeeds(9001))), span(4000, 6000), span(3000, 5000)))
	assert.Empty(t, r.Violations)
	assert.Equal(t, 3*time.Second, r.Overloaded)
}

func TestFigures(t *testing.T) {
	r := judge(fault(2000, 4000, ""),
		life(task.Succeeded, abandoned(task.Accepted), succeeds(10_001)),
		life(task.Succeeded, abandoned(0), succeeds(9501)),
		with(life(task.Cancelled), call(history.Cancel, 1400, history.NoReply, history.Row{}), cancel(1500, task.Prevented, row(task.Cancelled, 0))))
	require.Empty(t, r.Violations)
	r.Violations, r.Doubts, r.Mishaps = nil, nil, nil
	assert.Equal(t, Result{Tasks: 3, Faults: 1, Prevented: 1, Unanswered: 1, Repeats: 1, Recoveries: 2, WorstRecovery: 8 * time.Second}, r)
}
