package service_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestLifecycle(t *testing.T) {
	t.Parallel()
	n := start(t, testenv.Store(t))

	t.Run("a task is called back once with its payload's bytes", func(t *testing.T) {
		q := newQueue(t, n, "")
		const payload = `{"order_id":  9223372036854775807, "note": "<b>订单</b>"}`
		const request = `{"id": 9223372036854775807, "delay": "200ms", "payload": ` + payload + `}`
		first := q.ok("POST /tasks", request)
		assert.Equal(t, "true SCHEDULED 0", first.at("created")+" "+first.at("task.state")+" "+first.at("task.attempts"))
		assert.Equal(t, 200*time.Millisecond, first.time(t, "task.due_at").Sub(first.time(t, "task.created_at")))

		done := q.awaitState("9223372036854775807", "SUCCEEDED")
		assert.Contains(t, done.body, payload)
		assert.Equal(t, "200", done.at("history.0.status"))
		again := q.ok("POST /tasks", request)
		assert.Equal(t, "false SUCCEEDED", again.at("created")+" "+again.at("task.state"))
		q.refused("POST /tasks", `{"id": "9223372036854775807", "delay": "1s"}`, 409, "PAYLOAD_CONFLICT", "use a new id")
		assert.Equal(t, "DELIVERED", q.ok("POST /tasks/9223372036854775807:cancel", "").at("outcome"))

		got := q.received()
		require.Len(t, got, 1)
		assert.Equal(t, payload, got[0].body)
		assert.Equal(t, first.at("task.key"), got[0].key)
		assert.Equal(t, 1, q.wakeups(n, "backend")+q.wakeups(n, "backlog"))
	})

	t.Run("a cancel in time prevents the callback, and a marker beats a late schedule", func(t *testing.T) {
		q := newQueue(t, n, "")
		q.ok("POST :pause", "")
		q.ok("POST /tasks", `{"id": "paid", "delay": "0s"}`)
		for range 2 {
			assert.Equal(t, "PREVENTED", q.ok("POST /tasks/paid:cancel", "").at("outcome"))
		}
		q.refused("POST /tasks/late:cancel", "", 404, "TASK_NOT_FOUND", `no task "late"`)
		assert.Equal(t, "NOT_SCHEDULED", q.ok("POST /tasks/late:cancel", `{"allowMissing": true}`).at("outcome"))
		assert.Equal(t, "CANCELLED", q.ok("POST /tasks", `{"id": "late", "delay": "0s", "payload": 1}`).at("task.state"))
		q.ok("POST /tasks", `{"id": "unpaid", "delay": "0s"}`)
		assert.Equal(t, "true", q.put("").at("paused"), "PutQueue leaves the pause")
		q.awaitField("/stats", "overdue", 1)
		assert.Empty(t, q.received())

		q.ok("POST :resume", "")
		q.awaitState("unpaid", "SUCCEEDED")
		assert.Len(t, q.received(), 1)
	})

	t.Run("a cancel during an attempt stops the retries", func(t *testing.T) {
		q := newQueue(t, n, "")
		release := q.stall()
		q.ok("POST /tasks", `{"id": "a", "delay": "0s"}`)
		q.awaitCallbacks(1)
		q.refused("POST /tasks/a:reschedule", `{"delay": "1h"}`, 400, "WRONG_STATE", "is RUNNING")
		assert.Equal(t, "MAYBE_DELIVERED", q.ok("POST /tasks/a:cancel", "").at("outcome"))
		release()
		q.ok("POST /tasks", `{"id": "b", "delay": "100ms"}`)
		q.awaitState("b", "SUCCEEDED")
		a := q.ok("GET /tasks/a", "")
		assert.Equal(t, "CANCELLED UNKNOWN CANCEL", a.at("state")+" "+a.at("history.0.result")+" "+a.at("history.1.type"))
	})

	t.Run("reschedule moves a task either way", func(t *testing.T) {
		q := newQueue(t, n, "")
		q.ok("POST :pause", "")
		q.ok("POST /tasks", `{"id": "later", "delay": "10ms"}`)
		q.ok("POST /tasks", `{"id": "sooner", "delay": "7d"}`)
		moved := q.ok("POST /tasks:batchReschedule", `{"tasks": [{"id": "later", "delay": "1h"}, {"id": "none", "delay": "1h"}, {"id": "later"}]}`)
		assert.Equal(t, "SCHEDULED TASK_NOT_FOUND INVALID_ARGUMENT",
			moved.at("results.0.task.state")+" "+moved.at("results.1.error.reason")+" "+moved.at("results.2.error.reason"))
		q.ok("POST :resume", "")
		r := q.ok("POST /tasks/sooner:reschedule", `{"delay": "300ms"}`)
		assert.Equal(t, r.at("due_at"), r.at("history.0.new_time"))
		q.awaitState("sooner", "SUCCEEDED")
		assert.Len(t, q.received(), 1)
	})

	t.Run("failures back off, die and replay under one key", func(t *testing.T) {
		q := newQueue(t, n, `"retry": {"max_attempts": 3, "min_backoff": "100ms"}`)
		q.answerWith(func(_ callback, w http.ResponseWriter) { http.Error(w, "no\xff stock", http.StatusInternalServerError) })
		due := q.ok("POST /tasks", `{"id": "a", "delay": "0s"}`).at("task.due_at")
		dead := q.awaitState("a", "DEAD")
		assert.Equal(t, "3 HTTP 500 Internal Server Error", dead.at("attempts")+" "+dead.at("last_error"))
		assert.Equal(t, "no\uFFFD stock\n", dead.at("history.2.reply"))
		assert.Equal(t, due, dead.at("due_at"))
		q.refused("DELETE ", "", 400, "QUEUE_NOT_EMPTY", "force=true")

		q.answerWith(nil)
		assert.Equal(t, "RETRYING", q.ok("POST /tasks/a:replay", "").at("state"))
		q.awaitState("a", "SUCCEEDED")
		q.refused("POST /tasks/a:replay", "", 400, "WRONG_STATE", "is SUCCEEDED")
		got := q.received()
		require.Len(t, got, 4)
		for i, c := range got {
			assert.Equal(t, fmt.Sprint(i+1, dead.at("key")), fmt.Sprint(c.attempt, c.key))
		}
		assert.GreaterOrEqual(t, got[1].at.Sub(got[0].at), 100*time.Millisecond)
		assert.GreaterOrEqual(t, got[2].at.Sub(got[1].at), 200*time.Millisecond)
	})

	t.Run("a snooze spends no retry, and never means dead", func(t *testing.T) {
		q := newQueue(t, n, `"retry": {"max_attempts": 2}`)
		q.answerWith(func(c callback, w http.ResponseWriter) {
			if c.attempt <= 3 {
				w.Header().Set("Delayd-Snooze", "150ms")
			}
			w.Header().Set("Delayd-Retry", "never")
			w.WriteHeader(http.StatusConflict)
		})
		q.ok("POST /tasks", `{"id": "a", "delay": "0s"}`)
		dead := q.awaitState("a", "DEAD")
		assert.Equal(t, "4 SNOOZED REFUSED", dead.at("attempts")+" "+dead.at("history.2.result")+" "+dead.at("history.3.result"))
		got := q.received()
		assert.GreaterOrEqual(t, got[3].at.Sub(got[2].at), 150*time.Millisecond)
	})

	t.Run("after its retention an id is free", func(t *testing.T) {
		q := newQueue(t, n, `"retention": "1s"`)
		q.ok("POST /tasks", `{"id": "a", "delay": "0s"}`)
		q.awaitField("/tasks/a", "details.0.reason", "TASK_NOT_FOUND")
		q.ok("POST /tasks", `{"id": "a", "delay": "0s"}`)
		got := q.awaitCallbacks(2)
		assert.NotEqual(t, got[0].key, got[1].key)
	})

	t.Run("a backlog drains in due order, and a stuck queue stops no other", func(t *testing.T) {
		stuck, other := newQueue(t, n, `"max_concurrency": 1, "timeout": "5m"`), newQueue(t, n, "")
		release := stuck.stall()
		ids := stuck.fill("t", 200, time.Now().Add(time.Second), time.Millisecond)
		stuck.awaitField("/stats", "overdue", 199)
		other.ok("POST /tasks", `{"id": "a", "delay": "0s"}`)
		other.awaitState("a", "SUCCEEDED")
		assert.Len(t, stuck.received(), 1)
		release()
		for i, c := range stuck.awaitCallbacks(200) {
			require.Equal(t, ids[i], c.id)
		}
	})

	t.Run("tasks claimed ahead are handed back when the target stalls", func(t *testing.T) {
		q := newQueue(t, n, `"max_concurrency": 2, "timeout": "5m"`)
		released := make(chan struct{})
		q.answerWith(func(c callback, _ http.ResponseWriter) {
			if c.id >= "t00150" {
				<-released
			}
		})
		q.fill("t", 400, time.Now(), 0)
		q.awaitCallbacks(152)
		q.awaitField("/stats", "overdue", 248)
		close(released)
		q.awaitField("/stats", "counts.succeeded", 400)
		assert.Len(t, q.received(), 400)
	})
}

func TestCancelsThatRaceTheDueInstantAreHonest(t *testing.T) {
	t.Parallel()
	store := testenv.Store(t)
	q := newQueue(t, start(t, store), "")
	payments := start(t, store)
	const step = 10 * time.Millisecond
	first := time.Now().Add(4 * time.Second)
	ids := q.fill("t", 300, first, step)
	outcomes := make([]chan string, len(ids))
	for i, id := range ids {
		outcomes[i] = make(chan string, 1)
		// Aimed from well before the instant to well after it, but mostly at it.
		n := i%21 - 10
		offset := time.Duration(n*n*n) * time.Millisecond
		time.AfterFunc(time.Until(first.Add(time.Duration(i)*step+offset)), func() {
			outcomes[i] <- payments.call(t, "POST /v1/queues/"+q.name+"/tasks/"+id+":cancel", "").at("outcome")
		})
	}
	outcome := map[string]string{}
	for i, id := range ids {
		outcome[id] = <-outcomes[i]
	}
	require.NoError(t, q.Stop())
	require.NoError(t, payments.Stop())

	got, tally := q.byID(), map[string]int{}
	for id, outcome := range outcome {
		tally[outcome]++
		allowed := map[string][]int{"PREVENTED": {0}, "MAYBE_DELIVERED": {0, 1}, "DELIVERED": {1}}[outcome]
		assert.Contains(t, allowed, len(got[id]), "%s was %s", id, outcome)
	}
	t.Log(tally)
}
