package service_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

// finished makes a call that starts an operation, and returns the operation once it has ended.
func (q *queue) finished(route, body string) reply {
	q.t.Helper()
	return q.awaitField("/operations/"+q.ok(route, body).at("id"), "done", true)
}

func (r reply) all(paths ...string) string {
	for i, path := range paths {
		paths[i] = r.at(path)
	}
	return strings.Join(paths, " ")
}

func (q *queue) standing(id string) string {
	return q.ok("GET /tasks/"+id, "").all("state", "key", "due_at", "next_attempt_at", "finished_at", "attempts")
}

func TestAnUndoBringsBackWhatNobodyHasTouched(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		db := testenv.OpenApplication(t, store, outbox.MySQLSchema, outbox.SQLiteSchema)
		q := newQueue(t, start(t, store, "--outbox", store), `"retry": {"min_backoff": "1h", "max_backoff": "1h"}`)
		q.answerWith(func(c callback, w http.ResponseWriter) {
			if c.id == "dead" {
				w.Header().Set("Delayd-Retry", "never")
			}
			w.WriteHeader(http.StatusInternalServerError)
		})
		for id, state := range map[string]string{"dead": "DEAD", "retrying": "RETRYING"} {
			q.ok("POST /tasks", fmt.Sprintf(`{"id": %q, "delay": "0s"}`, id))
			q.awaitState(id, state)
		}
		q.answerWith(nil)
		q.ok("POST :pause", "")
		q.ok("POST /tasks", `{"id": "overdue", "delay": "0s"}`)
		for _, id := range []string{"waiting", "single", "batch", "relayed", "replaced", "covered"} {
			q.ok("POST /tasks", fmt.Sprintf(`{"id": %q, "delay": "1h"}`, id))
		}
		was := map[string]string{"dead": q.standing("dead"), "retrying": q.standing("retrying"), "waiting": q.standing("waiting")}

		q.refused("POST /tasks:bulkCancel", `{"filter": {}, "max_matched": 8, "operation_id": "oops"}`, 400, "TOO_MANY_MATCHED", "9 tasks meet")
		assert.Equal(t, "9", q.finished("POST /tasks:bulkCancel", `{"filter": {}, "max_matched": 9, "operation_id": "oops"}`).at("changed"))
		assert.Equal(t, "PREVENTED", q.ok("POST /tasks/single:cancel", "").at("outcome"))
		assert.Equal(t, "PREVENTED", q.ok("POST /tasks:batchCancel", `{"ids": ["batch"]}`).at("results.0.outcome"))
		assert.Equal(t, "PREVENTED", q.ok("POST /tasks", `{"id": "replaced", "delay": "2h", "if_exists": "REPLACE"}`).at("replaced"))
		was["replaced"] = q.standing("replaced")
		_, err := db.Exec("INSERT INTO delayd_outbox (op, queue, task_id) VALUES ('cancel', ?, 'relayed')", q.name)
		require.NoError(t, err)
		q.awaitField("/tasks/relayed", "history.1.type", "CANCEL")
		q.finished("POST /tasks:bulkCancel", `{"filter": {"id_prefix": "cov"}, "operation_id": "meant"}`)

		assert.Equal(t, "9", q.ok("POST /operations/oops:undo", `{"dry_run": true}`).at("matched"))
		assert.Empty(t, q.ok("GET /operations/oops", "").at("undone_by"))
		for range 2 {
			assert.Equal(t, "undo-oops UNDO 4 5", q.finished("POST /operations/oops:undo", "").all("id", "action", "changed", "passed_over"))
		}
		for id, want := range was {
			assert.Equal(t, want, q.standing(id), id)
		}
		assert.Equal(t, "batch covered relayed single", q.ids("state=CANCELLED"))
		q.refused("POST /operations/undo-oops:undo", "", 400, "WRONG_STATE", "not a cancel or a postpone")

		q.finished("POST /operations/meant:undo", "")
		assert.Equal(t, "1", q.finished("POST /operations/oops:undo", `{"operation_id": "again"}`).at("changed"))
		assert.Equal(t, "batch relayed single", q.ids("state=CANCELLED"))
		assert.Equal(t, []string{"again", "undo-meant", "undo-oops", "meant", "oops"}, q.listed(t, "/v1/queues/-/operations?page_size=2", "operations", "id"))
		q.ok("POST :resume", "")
		q.awaitState("overdue", "SUCCEEDED")

		q.finished("POST /tasks:bulkPostpone", `{"filter": {}, "by": "1h", "operation_id": "later"}`)
		q.ok("POST /tasks/covered:reschedule", `{"delay": "5h"}`)
		assert.Equal(t, "3 1", q.finished("POST /operations/later:undo", "").all("changed", "passed_over"))
		for id, want := range was {
			assert.Equal(t, want, q.standing(id), id)
		}
	})
}

func TestAnOperationCarriesOnPastLockedTasks(t *testing.T) {
	t.Parallel()
	store := testenv.Store(t)
	db := testenv.OpenApplication(t, store, "SELECT 1", "")
	q := newQueue(t, start(t, store), "")
	ids := q.fill("t", 2100, time.Now().Add(time.Hour), 0)
	q.ok("POST /tasks", `{"id": "other", "delay": "1h"}`)
	lock := func(ids ...string) (unlock func() error) {
		forgotten, err := db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		for _, id := range ids {
			_, err = forgotten.Exec("SELECT id FROM delayd_tasks WHERE queue_num = 1 AND id = ? FOR UPDATE", id)
			require.NoError(t, err)
		}
		return forgotten.Rollback
	}
	unlockFirst, unlockRest := lock(ids[0]), lock(ids[5], ids[1500], ids[1501])

	const cancel = `{"filter": {"id_prefix": "t"}, "operation_id": "op", "max_matched": %d}`
	q.ok("POST /tasks:bulkCancel", fmt.Sprintf(cancel, 2100))
	assert.Equal(t, "false", q.awaitField("/operations/op", "changed", 2096).at("done"))
	assert.Equal(t, "1", q.finished("POST /tasks:bulkCancel", `{"filter": {"id_prefix": "other"}}`).at("changed"))
	q.refused("POST /operations/op:undo", "", 400, "WRONG_STATE", "still running")

	// Another node knows what is left, and keeps to a limit that is lowered meanwhile.
	q.ok("POST /operations/op:stop", "")
	q.Kill()
	q.node = start(t, store)
	require.NoError(t, unlockRest())
	assert.Equal(t, "true 2098", q.finished("POST /tasks:bulkCancel", fmt.Sprintf(cancel, 2098)).all("stopped", "changed"))
	require.NoError(t, unlockFirst())

	assert.Equal(t, "2098 0", q.finished("POST /operations/op:undo", "").all("changed", "passed_over"))
	q.refused("POST /tasks:bulkCancel", fmt.Sprintf(cancel, 2100), 400, "WRONG_STATE", "cannot be resumed")
	assert.Equal(t, "other", q.ids("state=CANCELLED"))
}

func TestTheAuditTrail(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		q := newQueue(t, start(t, store), "")
		const put = `{"timeout": "1m", "max_rate": 5, "http": {"url": "http://shop:hush-1@127.0.0.1:1/", "headers": {"X-Key": %q}}}`
		for _, key := range []string{"hush-2", "hush-3", "hush-3"} {
			q.ok("PUT ", fmt.Sprintf(put, key))
		}
		q.refused("PUT ", `{}`, 400, "INVALID_ARGUMENT", "")
		q.ok("POST :pause", "")
		q.ok("POST /tasks:bulkCancel", `{"filter": {}, "dry_run": true}`)
		q.ok("POST /tasks:bulkCancel", `{"filter": {"id_prefix": "a"}, "operation_id": "op"}`)
		q.ok("DELETE ?force=true", "")
		newQueue(t, q.node, "")

		trail := "/v1/audit?page_size=4&queue=" + q.name
		require.Equal(t, []string{"DeleteQueue", "BulkCancelTasks", "PauseQueue", "PutQueue", "PutQueue", "PutQueue"}, q.listed(t, trail, "events", "action"))
		details := q.listed(t, trail, "events", "detail")
		assert.Contains(t, details[0], "force: true; deleted; ")
		assert.Equal(t, `operation op matched 0; action: "CANCEL"; filter.id_prefix: "a"`, details[1])
		assert.Equal(t, "paused: unset -> true", details[2])
		assert.Equal(t, "http.headers.X-Key: its masked value changed", details[3])
		assert.Contains(t, details[4], `-> "http://shop:****@127.0.0.1:1/"; max_rate: unset -> 5`)
		assert.NotContains(t, strings.Join(details, ""), "hush")
		assert.NotContains(t, q.listed(t, trail, "events", "unconfirmed"), "true")
	})
}

func TestAChangeIsRecordedBeforeItIsMade(t *testing.T) {
	t.Parallel()
	store := testenv.Store(t)
	q := newQueue(t, start(t, store), "")
	_, err := testenv.OpenApplication(t, store, "SELECT 1", "").Exec("ALTER TABLE delayd_audit ADD CHECK (confirmed = 0 OR detail LIKE 'created%')")
	require.NoError(t, err)
	q.put(`"timeout": "2m", "signing_secrets": ["whsec_aHVzaGh1c2hodXNoaHVzaGh1c2hodXNoaHVzaA=="]`)
	event := q.call(t, "GET /v1/audit", "").all("events.0.action", "events.0.unconfirmed", "events.0.detail")
	assert.Contains(t, event, "PutQueue true signing_secrets: unset -> ?; timeout: ")
}
