package service_test

import (
	"database/sql"
	"net/http"
	"strings"
	"testing"
	"time"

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

func TestCancelsInAnOutboxComeFirstAfterAnOutage(t *testing.T) {
	t.Parallel()
	for _, outage := range []struct {
		name          string
		store, outbox proxy.Mode
	}{
		{"the store down", proxy.Cut, proxy.Pass},
		{"the store hanging", proxy.Stall, proxy.Pass},
		{"both down", proxy.Cut, proxy.Cut},
	} {
		t.Run(outage.name, func(t *testing.T) {
			t.Parallel()
			application := testenv.MySQL(t)
			db := testenv.OpenApplication(t, application, outbox.MySQLSchema, "")
			toOutbox, application := behindProxy(t, application, proxy.Pass)
			toStore, store := behindProxy(t, testenv.Store(t), proxy.Pass)
			q := newQueue(t, start(t, store, "--outbox", application), "")
			due := time.Now().Add(8 * time.Second)
			ids := q.fill("order", 1201, due, 0)
			toStore.Set(outage.store)
			toOutbox.Set(outage.outbox)
			// The dispatcher begins with the first, which the relay comes to in its third batch.
			writeOutbox(t, db, "cancel", q.name, ids[100:1200]...)
			writeOutbox(t, db, "cancel", q.name, ids[:100]...)
			await(t, "the tasks to be overdue for longer than a head start", func() bool { return time.Since(due) > 4*time.Second })

			back := time.Now()
			toOutbox.Set(proxy.Pass)
			toStore.Set(proxy.Pass)
			q.awaitState(ids[1200], "SUCCEEDED")
			await(t, "the outbox to be empty", func() bool {
				var rows int
				require.NoError(t, db.QueryRow("SELECT COUNT(*) FROM delayd_outbox").Scan(&rows))
				return rows == 0
			})
			// Only a starved machine needs the whole head start, and then paid orders do fire.
			for _, c := range q.received() {
				if c.id != ids[1200] {
					require.Greater(t, c.at.Sub(back), 2500*time.Millisecond, "%s was paid", c.id)
				}
			}
			t.Logf("%d paid orders fired", len(q.byID())-1)
		})
	}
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
