package cli

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func TestBulk(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	u.run("queue pause q")
	u.run("task schedule q a1 a2 b1 --due-at 2031-01-02T00:00:00Z")
	due := func(id string) any { return u.json("task get q " + id)["due_at"] }

	const postpone = "bulk postpone q --id-prefix a --by 2h"
	assert.Contains(t, u.run(postpone+" --dry-run"), "this would postpone 2 tasks in q by 2h")
	u.fails("--operation-id is missing", postpone+" --yes")
	u.fails("add --yes", postpone+" --operation-id one")
	u.fails("either --all or a filter", "bulk cancel q --yes")
	u.fails("either --all or a filter", "bulk cancel q --yes --all --id-prefix a")
	u.fails("it is empty", "bulk cancel q --yes --id-prefix", "")
	u.fails("use one of dead", "bulk replay q --state scheduled")
	assert.Equal(t, due("b1"), due("a1"), "nothing has moved yet")

	u.run(postpone + " --operation-id one --yes --no-wait")
	const done = "one is done: postpone by 2h changed 2 of 2 tasks\n"
	assert.Equal(t, done, u.run(postpone+" --operation-id one"))
	assert.Equal(t, done, u.run("bulk status q one --wait"))
	assert.Equal(t, done, u.run("bulk stop q one"))
	assert.Contains(t, due("a1"), "T02:00:00", "moved once")
	assert.Contains(t, due("b1"), "T00:00:00")
	u.fails("use a new id", "bulk postpone q --all --by 2h --operation-id one")

	u.fails("add --yes", "bulk undo q one")
	assert.Equal(t, "undo-one is done: undo of one changed 2 of 2 tasks\n", u.run("bulk undo q one --yes"))
	assert.Equal(t, due("b1"), due("a1"))
	u.fails("was undone by undo-one", postpone+" --operation-id one --yes")
	u.fails("max_matched: is 1, and 2 tasks", postpone+" --operation-id two --yes --max-matched 1")
	u.run(postpone + " --operation-id two --yes --max-matched 2")
	assert.Regexp(t, `(?s)two .* undo-one .* one +- +undone +2 +2 +postpone by 2h --id-prefix a\n$`, u.run("bulk list"))
	assert.Regexp(t, `(?s)UndoOperation .* PauseQueue .* PutQueue +q +created`, u.run("audit q --all --page-size 2"))
	assert.Regexp(t, `(?s) b1 .* a1 `, u.run("task list q --order-by next_attempt_at --id-contains 1 --due-from 2031-01-01T00:00:00+08:00"))

	assert.EqualValues(t, 1, u.json("bulk run q --yes --due-before 2031-01-02T01:00:00Z")["changed"])
	assert.EqualValues(t, 2, u.json("bulk cancel q --yes --due-from 2031-01-02T01:00:00Z")["changed"])
	assert.Equal(t, "no tasks match; nothing to replay\n", u.run("bulk replay q --all"))
}

func TestWatchingSaysHowItEnded(t *testing.T) {
	a := &app{printer: printer{out: &screen{}, notes: &screen{}}}
	op := &delaydv1.Operation{Queue: "q", Id: "one", Matched: 200, Changed: 100}
	assert.Equal(t, "[###############               ]  50%  ", progressBar(op.Changed, op.Matched))

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorContains(t, a.follow(interrupted, op), "pick it up with: delayd bulk status q one --wait")
	op.Done, op.Stopped = true, true
	assert.ErrorContains(t, a.follow(t.Context(), op), "stopped before its end")
}
