package service_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/testenv"
)

func TestAnIDIsArmedAgainFromEveryState(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		q := newQueue(t, start(t, store), `"timeout": "1m", "retry": {"min_backoff": "1h"}`)
		late := make(chan struct{})
		q.answerWith(func(c callback, w http.ResponseWriter) {
			switch {
			case c.body != `"old"`:
			case c.id == "RUNNING":
				<-late
			case c.id == "DEAD":
				w.Header().Set("Delayd-Retry", "never")
				fallthrough
			case c.id == "RETRYING":
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		outcomes := map[string]string{
			"SCHEDULED": "PREVENTED", "CANCELLED": "PREVENTED", "marker": "NOT_SCHEDULED", "missing": "", "SUCCEEDED": "DELIVERED",
			"RUNNING": "MAYBE_DELIVERED", "RETRYING": "MAYBE_DELIVERED", "DEAD": "MAYBE_DELIVERED",
		}
		for id, delay := range map[string]string{"SCHEDULED": "1h", "CANCELLED": "1h", "SUCCEEDED": "0s", "RUNNING": "0s", "RETRYING": "0s", "DEAD": "0s"} {
			q.ok("POST /tasks", fmt.Sprintf(`{"id": %q, "delay": %q, "payload": "old", "content_type": "application/ld+json"}`, id, delay))
			if id == "CANCELLED" {
				q.ok("POST /tasks/CANCELLED:cancel", "")
			}
			q.awaitState(id, id)
			q.refused("POST /tasks", fmt.Sprintf(`{"id": %q, "delay": "0s", "if_exists": "FAIL"}`, id), 409, "TASK_EXISTS", "is "+id)
		}
		q.ok("POST /tasks/marker:cancel", `{"allow_missing": true}`)

		for id, outcome := range outcomes {
			before := q.do("GET /tasks/"+id, "")
			request := fmt.Sprintf(`{"id": %q, "delay": "1h", "payload": "new", "if_exists": "REPLACE", "request_id": "r1"}`, id)
			r := q.ok("POST /tasks", request)
			assert.Equal(t, "true "+outcome, r.at("created")+" "+r.at("replaced"), id)
			assert.NotEqual(t, before.at("key"), r.at("task.key"), id)
			again := q.ok("POST /tasks", request)
			assert.Equal(t, "false "+outcome, again.at("created")+" "+again.at("replaced"), id)
			assert.Equal(t, r.at("task.key"), again.at("task.key"), id)
			stored := q.ok("GET /tasks/"+id, "")
			assert.Equal(t, "SCHEDULED 0 new application/json ",
				fmt.Sprint(stored.at("state"), " ", stored.at("attempts"), " ", stored.at("payload"), " ", stored.at("content_type"), " ", stored.at("last_error")), id)
		}
		dead := q.ok("GET /tasks/DEAD", "")
		assert.Equal(t, "REFUSED REPLACE", dead.at("history.0.result")+" "+dead.at("history.1.type"))

		close(late) // the old key's success must not pass for the new one's
		for id := range outcomes {
			key := q.ok("POST /tasks/"+id+":reschedule", `{"delay": "100ms"}`).at("key")
			q.awaitState(id, "SUCCEEDED")
			got := q.byID()[id]
			last := got[len(got)-1]
			assert.Equal(t, []any{key, `"new"`, 1}, []any{last.key, last.body, last.attempt}, id)
		}
	})
}

func TestABatchMixesChoicesInOrder(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.Store(t)), "")
	q.ok("POST /tasks", `{"id": "bystander", "delay": "1h", "payload": 7}`)
	q.ok("POST /tasks", `{"id": "a", "delay": "1h", "payload": 1}`)
	r := q.ok("POST /tasks:batchSchedule", `{"tasks": [
		{"id": "a", "delay": "1h", "payload": 1}, {"id": "b", "delay": "1h", "if_exists": "FAIL"}, {"id": "b", "delay": "1h", "if_exists": "FAIL"},
		{"id": "a", "delay": "1h", "payload": 2, "if_exists": "replace"}, {"id": "a", "delay": "1h", "payload": 1}, {"id": "bad id", "delay": "1h", "if_exists": "REPLACE"}]}`)
	var got []string
	for i := range 6 {
		item := fmt.Sprint("results.", i)
		got = append(got, r.at(item+".created")+r.at(item+".replaced")+r.at(item+".error.reason"))
	}
	assert.Equal(t, []string{"false", "true", "TASK_EXISTS", "truePREVENTED", "PAYLOAD_CONFLICT", "INVALID_ARGUMENT"}, got)
	assert.Equal(t, "2 7", q.ok("GET /tasks/a", "").at("payload")+" "+q.ok("GET /tasks/bystander", "").at("payload"))
	q.refused("POST /tasks", `{"id": "a", "delay": "1h", "if_exists": "MERGE"}`, 400, "INVALID_ARGUMENT", "if_exists")
}

func TestATaskGetsMoreTime(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	due := q.ok("POST /tasks", `{"id": "a", "delay": "1h"}`).time(t, "task.due_at")
	for range 2 {
		assert.Equal(t, due.Add(15*time.Minute), q.ok("POST /tasks/a:reschedule", `{"by": "15m", "request_id": "r1"}`).time(t, "due_at"))
	}
	q.refused("POST /tasks/a:reschedule", `{"by": "15m", "delay": "1h"}`, 400, "INVALID_ARGUMENT", "keep one")
	q.refused("POST /tasks/a:reschedule", `{"by": "0s"}`, 400, "INVALID_ARGUMENT", "by: ")

	c, err := client.New(client.Config{Addresses: []string{q.GRPCAddr}})
	require.NoError(t, err)
	defer c.Close()
	moved, err := c.Postpone(t.Context(), q.name, "a", time.Minute)
	require.NoError(t, err)
	assert.Equal(t, due.Add(16*time.Minute), moved.DueAt.AsTime())
	_, err = c.Schedule(t.Context(), q.name, "a", time.Hour, nil, client.FailIfExists())
	assert.ErrorIs(t, err, client.ErrTaskExists)
	reopened, err := c.Schedule(t.Context(), q.name, "a", time.Hour, nil, client.ReplaceIfExists())
	require.NoError(t, err)
	assert.Equal(t, client.Prevented, reopened.GetReplaced())
}
