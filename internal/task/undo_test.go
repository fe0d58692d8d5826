package task

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUndoingACancel(t *testing.T) {
	const at Millis = 1_800_000_000_000
	cancelled := func(prepare func(*Task)) *Task {
		task := New(1, Spec{ID: "a", When: When{Delay: time.Minute}}, at)
		prepare(&task)
		task.Cancel(Cause{At: at, Operation: "op", Prior: task.AsPrior()})
		return &task
	}
	undo := func(task *Task, now Millis) []any {
		e, undoable := task.Undoable()
		require.True(t, undoable)
		task.Undo(e, Cause{At: now})
		_, undoable = task.Undoable()
		require.False(t, undoable)
		return []any{task.State, task.DueAt - at, task.NextAttemptAt - at}
	}
	asItIs := func(*Task) {}

	assert.Equal(t, []any{Scheduled, Millis(60_000), Millis(90_000)}, undo(cancelled(asItIs), at+90_000), "no wake time lies in the past")
	running := cancelled(func(task *Task) { task.State, task.Attempts, task.LeaseUntil = Running, 1, at+75_000 })
	assert.Equal(t, []any{Retrying, Millis(60_000), Millis(75_000)}, undo(running, at), "the request that is out has its time")
	full := cancelled(func(task *Task) { task.History = make([]Event, historyLength) })
	assert.Equal(t, []any{Scheduled, Millis(60_000), Millis(60_000)}, undo(full, at))

	moved := cancelled(asItIs)
	require.Error(t, moved.Reschedule(at+120_000, Cause{At: at}))
	require.NoError(t, moved.Reschedule(at+120_000, Cause{At: at, Origin: Origin{Row: 1, At: at}}))
	assert.Equal(t, Cancelled, moved.State)
	assert.Equal(t, []any{Scheduled, Millis(120_000), Millis(120_000)}, undo(moved, at), "an outbox's reschedule is not lost")

	told := cancelled(asItIs)
	assert.True(t, told.Cancel(Cause{At: at}), "the promise must be written")
	assert.False(t, told.Cancel(Cause{At: at}))
	_, undoable := told.Undoable()
	assert.False(t, undoable)
}

func TestGists(t *testing.T) {
	for reply, want := range map[string]string{
		"order 3fa85f64-5717-4562-b3fc-2c963f66afa6 failed at 2030-01-02 03:04:05.678": "order # failed at #",
		`{"msg":"\u5e93\u5b58\u4e0d\u8db312"}`:                                         "msg 库存不足 #",
		"<b>no cart for alice-cart</b>":                                                "b no cart for # b",
		`{"code":5001,"order":77}`:                                                     "code 5001 order #",
		`{"errCode": "E4004", "status": 2}`:                                            "errCode E4004 status 2",
		"<ret>-12</ret> errno=3":                                                       "ret 12 ret errno 3",
		`{"order_code":"A1234","code":"3fa85f64-5717"}`:                                "order_code # code #",
		"error: 2030-01-02 zip code 94107":                                             "error # zip code #",
		"skus [1, 22, 333]":                                                            "skus #",
	} {
		assert.Equal(t, want, gistOf(reply, "alice-cart"))
	}
}
