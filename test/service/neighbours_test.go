package service_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// requireOnTime waits for a callback for each id, and checks the first against the promise of 5 s.
func (q *queue) requireOnTime(ids []string) {
	q.t.Helper()
	var got map[string][]callback
	await(q.t, "the tasks' callbacks", func() bool {
		got = q.byID()
		return !slices.ContainsFunc(ids, func(id string) bool { return len(got[id]) == 0 })
	})
	for _, id := range ids {
		require.LessOrEqual(q.t, got[id][0].at.Sub(got[id][0].due), 5*time.Second+slack, id)
	}
}

func TestBadTasksDoNotStopAHealthyQueue(t *testing.T) {
	q := newQueue(t, start(t, testenv.Store(t)), `"retry": {"max_attempts": 3, "min_backoff": "100ms"}`)
	q.answerWith(turnAwayBad)
	first := time.Now().Add(time.Second)
	q.fill("bad", 200, first, 0)
	q.requireOnTime(q.fill("good", 200, first.Add(time.Second), 15*time.Millisecond))
	q.awaitField("/stats", "counts.dead", 200)
}

func TestALockedRowHoldsUpOnlyItsOwnTask(t *testing.T) {
	for name, database := range map[string]func(testing.TB) string{"mysql": testenv.MySQL, "mariadb": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			store := database(t)
			db := testenv.OpenApplication(t, store, outbox.MySQLSchema, "")
			q := newQueue(t, start(t, store, "--outbox", store), "")
			sent := make(chan struct{})
			q.answerWith(func(c callback, _ http.ResponseWriter) {
				if c.id == "running" {
					<-sent
				}
			})
			q.ok("POST /tasks", `{"id": "running", "delay": "0s"}`)
			q.awaitCallbacks(1)
			ids := q.fill("t", 401, time.Now().Add(2*time.Second), 5*time.Millisecond)
			q.fill("later", 3, time.Now().Add(time.Hour), 0)
			forgotten, err := db.BeginTx(t.Context(), nil)
			require.NoError(t, err)
			defer forgotten.Rollback()
			for _, id := range []string{"running", ids[0], "later00000"} {
				_, err = forgotten.Exec("SELECT id FROM delayd_tasks WHERE queue_num = 1 AND id = ? FOR UPDATE", id)
				require.NoError(t, err)
			}
			close(sent)

			q.requireOnTime(ids[1:])
			q.awaitField("/stats", "counts.succeeded", 400)
			cancels := q.ok("POST /tasks:batchCancel", `{"ids": ["later00000", "later00001"]}`)
			assert.Contains(t, cancels.at("results.0.error.message"), "holds a lock")
			assert.Equal(t, "PREVENTED", cancels.at("results.1.outcome"))
			schedules := q.ok("POST /tasks:batchSchedule", `{"tasks": [{"id": "later00000", "delay": "1h"}, {"id": "new", "delay": "1h"}]}`)
			assert.Equal(t, "false true", schedules.at("results.0.created")+" "+schedules.at("results.1.created"))
			op := q.ok("POST /tasks:bulkCancel", `{"filter": {"id_prefix": "later"}}`)
			assert.Equal(t, "false", q.awaitField("/operations/"+op.at("id"), "changed", 1).at("done"))
			_, err = db.Exec("INSERT INTO delayd_outbox (op, queue, task_id, delay_ms) VALUES ('cancel', ?, ?, NULL), ('schedule', ?, 'relayed', 0)",
				q.name, ids[0], q.name)
			require.NoError(t, err)
			q.awaitState("relayed", "SUCCEEDED")

			require.NoError(t, forgotten.Rollback())
			assert.Equal(t, "2", q.awaitField("/operations/"+op.at("id"), "done", true).at("changed"))
			q.awaitState("running", "SUCCEEDED")
			assert.Len(t, q.byID()["running"], 1)
		})
	}
}

// throttle returns a database's URL by way of a link that carries so many bytes a second from it.
func throttle(t *testing.T, database string, bytesPerSecond int) string {
	u, err := url.Parse(database)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	const packet = 64 << 10
	address, link := u.Host, rate.NewLimiter(rate.Limit(bytesPerSecond), 16*packet)
	serve := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		for buffer := make([]byte, packet); err == nil; {
			var n int
			n, err = server.Read(buffer)
			_, writeErr := client.Write(buffer[:n])
			err = errors.Join(err, writeErr, link.WaitN(t.Context(), n))
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	u.Host = listener.Addr().String()
	return u.String()
}

func TestLargePayloadsDrainOverASlowLink(t *testing.T) {
	t.Parallel()
	// All of them would take the link 7 s, which is more than a statement may.
	const tasks = 280
	q := newQueue(t, start(t, throttle(t, testenv.Store(t), 10<<20)), `"max_concurrency": 1000`)
	q.ok("POST :pause", "")
	payload := bytes.Repeat([]byte("1"), 256<<10)
	for i := range tasks {
		_, err := q.tasks.ScheduleTask(t.Context(), &delaydv1.ScheduleTaskRequest{Queue: q.name, Id: fmt.Sprint(i), Delay: durationpb.New(0), Payload: payload})
		require.NoError(t, err)
	}
	q.ok("POST :resume", "")
	q.awaitAllDelivered(tasks)
	assert.Len(t, q.received(), tasks)
}

func TestARequestThatComesAgainChangesNothing(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.Store(t)), `"retry": {"max_attempts": 1}`)
	const schedule = `{"id": "a", "delay": "30m", "request_id": "r1"}`
	assert.Equal(t, "[]", q.ok("POST /tasks", schedule).at("task.history"))
	q.ok("POST /tasks/a:reschedule", `{"delay": "20m", "request_id": "r1"}`)
	moved := q.ok("POST /tasks/a:reschedule", `{"delay": "1h", "request_id": "r2"}`).at("due_at")
	assert.Equal(t, moved, q.ok("POST /tasks/a:reschedule", `{"delay": "20m", "request_id": "r1"}`).at("due_at"))
	assert.Equal(t, moved, q.ok("POST /tasks:batchReschedule", `{"tasks": [{"id": "a", "delay": "2s", "request_id": "r1"}]}`).at("results.0.task.due_at"))
	assert.Equal(t, moved, q.ok("POST /tasks", schedule).at("task.due_at"))
	q.refused("POST /tasks/a:reschedule", `{"delay": "1h", "request_id": "r 3"}`, 400, "INVALID_ARGUMENT", "request_id: ")

	q.answerWith(status(http.StatusInternalServerError))
	q.ok("POST /tasks/a:reschedule", `{"delay": "0s", "request_id": "r3"}`)
	q.awaitState("a", "DEAD")
	assert.Equal(t, "DEAD", q.ok("POST /tasks/a:reschedule", `{"delay": "0s", "request_id": "r3"}`).at("state"))
	q.ok("POST /tasks/a:replay", `{"request_id": "r4"}`)
	q.awaitState("a", "DEAD")
	assert.Equal(t, "DEAD", q.ok("POST /tasks/a:replay", `{"request_id": "r4"}`).at("state"))
	assert.Len(t, q.received(), 2)
}
