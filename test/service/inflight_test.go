package service_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

func TestAnOutboxMovesADeadlineDuringAnAttempt(t *testing.T) {
	t.Parallel()
	application := testenv.MySQL(t)
	db := testenv.OpenApplication(t, application, outbox.MySQLSchema, "")
	q := newQueue(t, start(t, testenv.Store(t), "--outbox", application), `"timeout": "5m"`)
	moved := make(chan struct{})
	q.answerWith(func(c callback, w http.ResponseWriter) {
		<-moved
		if c.id == "fails" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	func() {
		defer close(moved)
		for i, id := range []string{"fails", "succeeds"} {
			q.ok("POST /tasks", fmt.Sprintf(`{"id": %q, "delay": "0s"}`, id))
			q.awaitCallbacks(i + 1)
			q.refused("POST /tasks/"+id+":reschedule", `{"delay": "1h"}`, 400, "WRONG_STATE", "is RUNNING")
			_, err := db.Exec("INSERT INTO delayd_outbox (op, queue, task_id, delay_ms) VALUES ('reschedule', ?, ?, 3600000)", q.name, id)
			require.NoError(t, err)
			assert.Equal(t, "RUNNING", q.awaitField("/tasks/"+id, "history.0.type", "RESCHEDULE").at("state"))
		}
	}()
	q.awaitState("succeeds", "SUCCEEDED")
	failed := q.awaitState("fails", "RETRYING")
	assert.Equal(t, "FAILED", failed.at("history.1.result"))
	assert.WithinDuration(t, time.Now().Add(time.Hour), failed.time(t, "next_attempt_at"), 10*time.Minute)
	assert.Len(t, q.received(), 2)
}

func TestALeaseRunsOutInAPausedQueueWithABacklog(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.Store(t)), "")
	q.pull(`"timeout": "5m", "retry": {"schedule": ["1ms", "1h"]}`)
	q.ok("POST /tasks", `{"id": "retried", "delay": "0s"}`)
	lease := q.ok("POST /tasks:lease", `{"wait": "30s"}`)
	q.fill("backlog", 1000, time.Now(), 0)
	require.Equal(t, "RETRYING", q.ack(lease, `, "error": "no"`))
	await(t, "the retry's lease", func() bool {
		lease = q.ok("POST /tasks:lease", `{"wait": "30s"}`)
		return lease.at("leases.0.task.id") == "retried"
	})
	q.ok("POST :pause", "")
	require.Equal(t, "RUNNING", q.ack(lease, `, "extend": "1ms"`))
	q.awaitState("retried", "RETRYING")
}
