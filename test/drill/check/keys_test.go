package check

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

func newRow(state task.State, attempts int) history.Row {
	return history.Row{Key: "new", State: state, Attempts: attempts, DueAt: at(5000)}
}

// replacedAt gives old a second key, which is due at 5,000 and lives as next does.
func replacedAt(ms task.Millis, outcome task.Outcome, old, next *history.Task) *history.Task {
	replace := call(history.Replace, ms, history.OK, newRow(task.Scheduled, 0))
	replace.Request, replace.Due, replace.Created, replace.Outcome = "replace", at(5000), true, outcome
	for _, cb := range next.Callbacks {
		cb.Key, cb.DueAt, cb.Payload = "new", at(5000), history.Replacement
		old.Callbacks = append(old.Callbacks, cb)
	}
	old.ReplacedEffects = next.Effects
	old.Final = &history.Stored{
		Row: newRow(next.Final.State, next.Final.Attempts), CreatedAt: at(ms), Payload: history.Replacement,
		Events: slices.Concat(old.Final.Events, []task.Event{{Type: task.Replaced, At: ms, NewTime: 5000, Outcome: outcome}}, next.Final.Events),
	}
	return with(old, replace)
}

// byOutbox turns a task's calls into outbox rows.
func byOutbox(t *history.Task) *history.Task {
	for i, c := range t.Calls {
		t.Calls[i] = history.Call{Op: c.Op, Outbox: true, Sent: c.Sent, Returned: c.Returned, Due: c.Due, Reply: history.Committed}
		if c.Reply == history.NoReply {
			t.Calls[i].Reply = c.Reply
		}
	}
	return t
}

func TestEachKeyOfAReplacedTaskIsChecked(t *testing.T) {
	fires := func() *history.Task { return life(task.Succeeded, succeeds(5001)) }
	prevented := func(next *history.Task) *history.Task { return replacedAt(1500, task.Prevented, life(0), next) }
	midAttempt := func(next *history.Task) *history.Task {
		return replacedAt(2100, task.MaybeDelivered, life(0, abandoned(task.Accepted)), next)
	}
	afterCancel := func(reply history.Reply, next *history.Task) *history.Task {
		c := call(history.Cancel, 1400, reply, history.Row{})
		if reply == history.OK {
			c = cancel(1400, task.Prevented, row(task.Cancelled, 0))
		}
		return replacedAt(1500, task.Prevented, with(life(0), c), next)
	}
	again := func(t *history.Task) {
		repeat := t.Calls[1]
		repeat.Sent, repeat.Returned, repeat.Created = at(1600), at(1605), false
		t.Calls = append(t.Calls, repeat)
	}
	paid := cancel(1600, task.Prevented, newRow(task.Cancelled, 0))
	for name, c := range map[string]struct {
		task *history.Task
		want []Name
	}{
		"no violation: before the old key fired":  {task: prevented(fires())},
		"no violation: during its attempt":        {task: midAttempt(fires())},
		"no violation: after a claim never sent":  {task: replacedAt(2100, task.MaybeDelivered, life(0, abandoned(0)), fires())},
		"no violation: after its success":         {task: replacedAt(2100, task.Delivered, life(0, succeeds(2001)), fires())},
		"no violation: sent twice":                {task: edit(prevented(fires()), again)},
		"no violation: cancel, replace":           {task: afterCancel(history.OK, fires())},
		"no violation: replace, cancel":           {task: with(prevented(life(task.Cancelled)), paid)},
		"no violation: a stray cancel lands late": {task: afterCancel(history.NoReply, life(task.Cancelled))},
		"no violation: outbox cancel, replace":    {task: byOutbox(afterCancel(history.OK, fires()))},
		"no violation: outbox replace, cancel":    {task: byOutbox(with(prevented(life(task.Cancelled)), paid))},
		"no violation: it overtook its schedule":  {task: edit(byOutbox(prevented(fires())), func(t *history.Task) { t.Final.Events = t.Final.Events[1:] })},
		"no violation: its schedule never came": {task: edit(replacedAt(1500, 0, life(0), fires()), func(t *history.Task) {
			t.Calls[0], t.Final.Events = call(history.Schedule, 1000, history.NoReply, history.Row{}), t.Final.Events[1:]
		})},

		"the old key fired after PREVENTED": {task: replacedAt(1500, task.Prevented, life(0, abandoned(task.Accepted)), fires()), want: []Name{HonestCancel, Lifecycle}},
		"the new key fired after PREVENTED": {task: with(prevented(fires()), paid), want: []Name{HonestCancel, Lifecycle}},
		"the new key fired at the old time": {task: prevented(life(task.Succeeded, succeeds(2001))), want: []Name{NeverEarly}},
		"the new key fired late":            {task: prevented(life(task.Succeeded, succeeds(10_001))), want: []Name{OnTime}},
		"the old key's result ended the new": {
			task: midAttempt(life(task.Succeeded, attempt{at: 5001, recorded: task.Accepted})), want: []Name{Durable, CurrentAttempt}},
		"the new key had no effect":                  {task: edit(midAttempt(fires()), func(t *history.Task) { t.ReplacedEffects = 0 }), want: []Name{EffectOnce}},
		"an answered cancel ended the new key":       {task: afterCancel(history.OK, life(task.Cancelled)), want: []Name{Durable, Lifecycle}},
		"an earlier outbox cancel ended the new key": {task: byOutbox(afterCancel(history.OK, life(task.Cancelled))), want: []Name{Durable}},
		"so did one whose commit got no reply":       {task: byOutbox(afterCancel(history.NoReply, life(task.Cancelled))), want: []Name{Durable}},
		"a later outbox cancel left it armed":        {task: byOutbox(with(prevented(life(task.Scheduled)), paid)), want: []Name{Durable}},
		"a wrong word on the old key":                {task: edit(prevented(fires()), func(t *history.Task) { t.Calls[1].Outcome = task.NotScheduled }), want: []Name{Lifecycle}},
		"applied twice": {want: []Name{AppliedOnce, Lifecycle}, task: edit(edit(prevented(fires()), again), func(t *history.Task) {
			t.Calls[2].Created, t.Final.Events = true, slices.Insert(t.Final.Events, 0, t.Final.Events[0])
		})},
		"an outbox replace that vanished": {want: []Name{Replaced, Lifecycle},
			task: byOutbox(with(life(task.Succeeded, succeeds(2001)), prevented(fires()).Calls[1]))},
		"the key was kept": {task: edit(prevented(fires()), func(t *history.Task) { t.Calls[0].Row.Key = "new" }), want: []Name{Replaced, Durable}},
		"the old payload":  {task: edit(prevented(fires()), func(t *history.Task) { t.Callbacks[0].Payload = history.Original }), want: []Name{Replaced}},
	} {
		t.Run(name, func(t *testing.T) {
			r := judge(nil, c.task)
			assert.ElementsMatch(t, c.want, failed(r), "%v", r.Violations)
		})
	}
}
