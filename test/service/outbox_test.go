package service_test

import (
	"database/sql"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
	"github.com/delayd/delayd/test/drill/proxy"
)

// writeOutbox commits a row for each id, in one statement. A schedule is due at once.
func writeOutbox(t *testing.T, db *sql.DB, op, queue string, ids ...string) {
	var args []any
	for _, id := range ids {
		args = append(args, op, queue, id)
	}
	_, err := db.Exec("INSERT INTO delayd_outbox (op, queue, task_id, delay_ms) VALUES (?, ?, ?, 0)"+strings.Repeat(", (?, ?, ?, 0)", len(ids)-1), args...)
	require.NoError(t, err)
}

func TestACancelledTaskIsKeptWhileItsScheduleMayBeInAnOutbox(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		application := testenv.MySQL(t)
		db := testenv.OpenApplication(t, application, outbox.MySQLSchema, "")
		way, application := behindProxy(t, application, proxy.Pass)
		// The node that deletes knows nothing of the outbox.
		worker := start(t, store)
		q, other := newQueue(t, worker, `"retention": "1s"`), newQueue(t, worker, `"retention": "1s"`)
		start(t, store, "--no-dispatch", "--outbox", application+"?queue_prefix="+q.name)
		writeOutbox(t, db, "schedule", q.name, "first")
		q.awaitCallbacks(1)
		awaitDeleted := func(q *queue, id string) {
			await(t, id+" to be deleted", func() bool { return q.do("GET /tasks/"+id, "").status == http.StatusNotFound })
		}

		way.Set(proxy.Cut)
		writeOutbox(t, db, "schedule", q.name, "paid", "unpaid")
		q.ok("POST /tasks/paid:cancel", `{"allow_missing": true}`)
		for _, id := range []string{"one-pass", "another"} {
			other.ok("POST /tasks/"+id+":cancel", `{"allow_missing": true}`)
			awaitDeleted(other, id)
		}
		assert.Equal(t, "CANCELLED", q.do("GET /tasks/paid", "").at("state"))

		way.Set(proxy.Pass)
		await(t, "the unpaid order", func() bool { return len(q.byID()["unpaid"]) > 0 })
		awaitDeleted(q, "paid")
		assert.Empty(t, q.byID()["paid"])
	})
}
