package cli

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestCountsAndSearchesOnEachStore(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, store string) {
		u := user{t, testenv.Delayd(t, "--store", store).URL}
		u.run("queue put a --pull --fair")
		u.run("queue put b --pull")
		u.run("task schedule a shop-1:order-123 shop-1:order-1230 shop-2:order-4123 lone --delay 0s")
		u.run("task schedule b x y z --delay 20m")
		u.run("task schedule b far --delay 2h")

		assert.Regexp(t, `queues +2\nscheduled +8\nrunning +0\nretrying +0\ndead +0\ndue_next_hour +3\noverdue +4\nbiggest_wave +[23] of b at `, u.run("queue totals"))
		assert.Regexp(t, `overdue_group +shop-1 2\noverdue_group +shop-2 1\n$`, u.run("queue stats a"))
		assert.Equal(t, "2\n", u.run("task count a --state scheduled --id-prefix shop-1"))
		assert.Len(t, u.json("task list a --id-contains 123")["tasks"], 3)
		assert.Len(t, u.json("task list a --id-contains 123 --whole-number")["tasks"], 1)
		u.fails("whole_number: ", "task list a --whole-number")
		assert.Len(t, u.json("audit --contains FAIR")["events"], 1)
		assert.Empty(t, u.json("audit --contains %")["events"])

		u.run("schedule put b tick --every 1s")
		eventually(t, func() bool { return len(u.json("schedule runs b tick")["tasks"].([]any)) >= 2 })
		var ids []string
		for line := range strings.Lines(u.run("schedule runs b tick --all --page-size 1")) {
			if words := strings.Fields(line); words[0] == "b" {
				ids = append(ids, words[1])
			}
		}
		require.GreaterOrEqual(t, len(ids), 2)
		assert.IsDecreasing(t, ids)

		u.fails("max_tasks: is 3, and queue \"a\" has 4", "queue delete a --force --max-tasks 3")
		u.fails("set force too", "queue delete a --max-tasks 4")
		u.run("task schedule a late --delay 1h")
		u.run("queue delete a --force --max-tasks 5")
	})
}

func TestALargeQueueHidesNoOtherFromTheTotals(t *testing.T) {
	store := testenv.MariaDB(t)
	u := user{t, testenv.Delayd(t, "--store", store).URL}
	for _, name := range []string{"a", "b", "c"} {
		u.run("queue put " + name + " --pull --timeout 30m")
		u.run("task schedule " + name + " " + name + " --delay 0s")
		reply, err := http.Post(u.server+"/v1/queues/"+name+"/tasks:lease", "", strings.NewReader(`{"wait": "30s"}`))
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
	}
	testenv.OpenApplication(t, store, `INSERT INTO delayd_tasks (queue_num, id, state, wake_at, token, due_at, created_at, task_key)
		SELECT queue_num, CONCAT(id, seq), state, wake_at, token, due_at, created_at, task_key FROM seq_1_to_21000, delayd_tasks WHERE id = 'b'`, "")
	assert.Regexp(t, `scheduled +21000\nrunning +3\+\n(?s:.*)overdue +21000\n`, u.run("queue totals"))
}

func TestChangesSayWhatTheyWillAndWillNotDo(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --pull")
	u.run("task schedule q a b --due-at 2031-01-02T00:00:00Z")
	u.run("task schedule q due --delay 0s")
	u.fails("now waiting for another time", "task reschedule q a --by 1h --if-next-attempt-at 2031-01-02T00:00:01Z")
	u.run("task reschedule q a --by 1h --if-next-attempt-at 2031-01-02T00:00:00Z")

	u.run("bulk postpone q --id-prefix a --by 1h --operation-id first --yes")
	u.run("bulk cancel q --all --operation-id second --yes")
	assert.Equal(t, "this would undo first for 0 tasks in q\nit would pass over 1, touched or restored since\n"+
		"later operations are in the way, so undo these first: second\n", u.run("bulk undo q first --dry-run"))
	u.run("bulk undo q first --yes")
	assert.Contains(t, u.run("bulk list"), "undone for 0")
	assert.Contains(t, u.run("bulk undo q second --dry-run"), "for 3 tasks in q\n1 of them would fire at once\n")
	u.run("bulk undo q second --yes")
	u.fails("give a new --operation-id", "bulk undo q first")
	u.run("bulk undo q first --yes --operation-id again")
	assert.EqualValues(t, 1, u.json("bulk status q first")["restored"])

	u.run("task schedule q b --delay 1h --if-exists replace")
	assert.Contains(t, u.run("task cancel q b"), "no callback was sent since it was armed again")
}
