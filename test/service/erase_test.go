package service_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// personal is in every payload, reply and error of these tests. Having no digit, it is also in a gist.
const personal = "PersonalDetail"

// tablesWithPersonal reads every column of the store's tables, whatever the API would show of them.
func tablesWithPersonal(t *testing.T, db *sql.DB) (tables []string) {
	for _, table := range []string{"delayd_tasks", "delayd_queues", "delayd_operations", "delayd_audit"} {
		if strings.Contains(dump(t, db, table), personal) {
			tables = append(tables, table)
		}
	}
	return tables
}

func dump(t *testing.T, db *sql.DB, table string) string {
	rows, err := db.Query("SELECT * FROM " + table)
	require.NoError(t, err)
	defer rows.Close()
	names, err := rows.Columns()
	require.NoError(t, err)
	var all strings.Builder
	for rows.Next() {
		cells := make([]any, len(names))
		for i := range cells {
			cells[i] = new([]byte)
		}
		require.NoError(t, rows.Scan(cells...))
		for _, cell := range cells {
			all.Write(*cell.(*[]byte))
		}
	}
	require.NoError(t, rows.Err())
	return all.String()
}

func (q *queue) schedulePersonal(id, delay, more string) reply {
	return q.ok("POST /tasks", fmt.Sprintf(`{"id": %q, "delay": %q, "payload": {"name": %q}%s}`, id, delay, personal, more))
}

func TestAnErasureLeavesNoTextInAnyState(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		db := testenv.OpenApplication(t, store, outbox.MySQLSchema, outbox.SQLiteSchema)
		q := newQueue(t, start(t, store, "--outbox", store), `"timeout": "1m", "retry": {"min_backoff": "1h", "max_backoff": "1h"}`)
		q.answerWith(func(c callback, w http.ResponseWriter) {
			if c.id == "dead" {
				w.Header().Set("Delayd-Retry", "never")
			}
			if c.id != "succeeded" {
				w.WriteHeader(http.StatusInternalServerError)
			}
			fmt.Fprint(w, "about ", personal)
		})
		for id, state := range map[string]string{"dead": "DEAD", "retrying": "RETRYING", "succeeded": "SUCCEEDED", "replaced": "RETRYING"} {
			q.schedulePersonal(id, "0s", "")
			q.awaitState(id, state)
		}
		q.schedulePersonal("replaced", "1h", `, "if_exists": "REPLACE"`)
		q.schedulePersonal("waiting", "1h", "")
		q.schedulePersonal("bulk", "1h", "")
		q.ok("POST /tasks", `{"id": "bulk-kept", "delay": "1h", "payload": "kept"}`)
		q.finished("POST /tasks:bulkCancel", `{"filter": {"id_prefix": "bulk"}, "operation_id": "oops"}`)
		require.Contains(t, q.ok("GET /deadGroups", "").body, personal)
		require.Equal(t, []string{"delayd_tasks"}, tablesWithPersonal(t, db))

		for id, want := range map[string]string{
			"dead": "MAYBE_DELIVERED CANCELLED", "retrying": "MAYBE_DELIVERED CANCELLED", "succeeded": "DELIVERED SUCCEEDED",
			"replaced": "PREVENTED CANCELLED", "waiting": "PREVENTED CANCELLED", "bulk": "PREVENTED CANCELLED",
		} {
			before, erased := q.ok("GET /tasks/"+id, ""), q.ok("POST /tasks/"+id+":erase", "")
			after := q.ok("GET /tasks/"+id, "")
			assert.Equal(t, want, erased.all("outcome", "task.state"), id)
			assert.Equal(t, before.all("key", "due_at", "created_at", "attempts"), after.all("key", "due_at", "created_at", "attempts"), id)
			if before.at("state") == after.at("state") {
				assert.Equal(t, before.at("finished_at"), after.at("finished_at"), id)
			}
			assert.Equal(t, erased.body, q.ok("POST /tasks/"+id+":erase", "").body, "a repeat changes nothing")
			assert.Equal(t, "false", q.schedulePersonal(id, "0s", "").at("created"))
			assert.Equal(t, after.body, q.ok("GET /tasks/"+id, "").body)
		}
		assert.Equal(t, "FAILED 500 ERASE", q.ok("GET /tasks/retrying", "").all("history.0.result", "history.0.status", "history.2.type"))

		t.Log("nothing brings it back")
		assert.Equal(t, "1", q.finished("POST /operations/oops:undo", "").at("changed"))
		assert.Equal(t, "SCHEDULED kept", q.ok("GET /tasks/bulk-kept", "").all("state", "payload"))
		assert.Equal(t, "CANCELLED", q.ok("GET /tasks/bulk", "").at("state"))
		q.refused("POST /tasks/dead:replay", "", 400, "WRONG_STATE", "CANCELLED")
		assert.Equal(t, "0", q.finished("POST /tasks:bulkReplay", `{"filter": {}}`).at("matched"))
		assert.Equal(t, "[]", q.ok("GET /deadGroups", "").at("groups"))

		t.Log("nor does a schedule that was still on its way")
		q.refused("POST /tasks/late:erase", "", 404, "TASK_NOT_FOUND", "late")
		late, err := q.tasks.EraseTask(t.Context(), &delaydv1.EraseTaskRequest{Queue: q.name, Id: "late", AllowMissing: true})
		require.NoError(t, err)
		assert.Equal(t, delaydv1.CancelOutcome_NOT_SCHEDULED, late.Outcome)
		for _, id := range []string{"late", "waiting"} {
			_, err = db.Exec("INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, payload) VALUES ('schedule', ?, ?, 0, ?)", q.name, id, []byte(personal))
			require.NoError(t, err)
		}
		await(t, "the rows to be relayed", func() bool { return dump(t, db, "delayd_outbox") == "" })
		assert.Empty(t, tablesWithPersonal(t, db))

		latest := q.call(t, "GET /v1/audit?queue="+q.name, "")
		assert.Equal(t, `EraseTask allow_missing: true; id: "late" BulkReplayTasks`, latest.all("events.0.action", "events.0.detail", "events.1.action"))

		t.Log("a replace is a new task")
		q.ok("POST /tasks", `{"id": "waiting", "delay": "1h", "payload": "new", "if_exists": "REPLACE"}`)
		assert.Equal(t, "new", q.ok("POST /tasks/waiting:cancel", "").at("task.payload"))
		assert.Equal(t, "new", q.ok("GET /tasks/waiting", "").at("payload"))
	})
}

func TestAnAttemptInFlightWritesNothingAfterAnErasure(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		db := testenv.OpenApplication(t, store, "SELECT 1", "")
		q := newQueue(t, start(t, store), `"timeout": "1m", "max_batch": 2`)
		erased := make(chan struct{})
		q.answerWith(func(c callback, w http.ResponseWriter) {
			select {
			case <-erased:
			case <-t.Context().Done():
			}
			fmt.Fprintf(w, `{"results": [{"key": %q, "error": %q}]}`, reply{body: c.body}.at("tasks.0.key"), personal)
		})
		q.schedulePersonal("flying", "0s", "")
		q.awaitCallbacks(1)
		assert.Equal(t, "MAYBE_DELIVERED", q.ok("POST /tasks/flying:erase", "").at("outcome"))
		close(erased)

		// A failure that was recorded reaches the queue's row a moment later, and so most likely after its erasure.
		q.schedulePersonal("failed", "0s", "")
		q.awaitState("failed", "RETRYING")
		q.ok("POST /tasks/failed:erase", "")
		await(t, "the failure to be noted", func() bool { return strings.Contains(dump(t, db, "delayd_queues"), "(erased)") })
		assert.Empty(t, tablesWithPersonal(t, db))
		assert.Equal(t, "CANCELLED UNKNOWN", q.ok("GET /tasks/flying", "").all("state", "history.0.result"))
	})
}

func TestAnErasureReachesAWorkersErrorInItsQueue(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		db := testenv.OpenApplication(t, store, "SELECT 1", "")
		q := newQueue(t, start(t, store), "")
		q.pull(`"timeout": "5m", "retry": {"min_backoff": "1h", "max_backoff": "1h"}`)
		lease := func(id string) reply {
			q.ok("POST /tasks", fmt.Sprintf(`{"id": %q, "delay": "0s"}`, id))
			return q.ok("POST /tasks:lease", `{"wait": "30s"}`)
		}
		awaitInQueue := func(text string) {
			await(t, "the queue's error to be "+text, func() bool { return strings.Contains(dump(t, db, "delayd_queues"), text) })
		}
		failure := fmt.Sprintf(`, "error": %q`, personal)
		require.Equal(t, "RETRYING", q.ack(lease("failed"), failure))
		awaitInQueue(personal)
		leased := lease("leased")
		q.ok("POST /tasks/failed:erase", "")
		q.ok("POST /tasks/leased:erase", "")
		assert.Equal(t, "LEASE_LOST", q.ack(leased, failure))
		assert.Empty(t, tablesWithPersonal(t, db))

		q.ack(lease("next"), `, "error": "no stock table"`)
		awaitInQueue("no stock table")
	})
}
