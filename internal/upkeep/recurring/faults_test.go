package recurring

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue/recurrence"
)

// piledUp gives a schedule that skips overlaps three occurrences that are due.
func piledUp(w *world) *world {
	w.downFor(3, true)
	w.takeOver()
	w.put(recurrence.Rule{Every: period, SkipOverlap: true}, "1")
	w.takeOver()
	time.Sleep(5 * time.Millisecond) // they were made due at the next millisecond
	return w
}

func TestOfOverlappingOccurrencesOneStarts(t *testing.T) {
	eachStore(t, func(fresh func() *world) {
		w := piledUp(fresh())
		assert.Empty(w, w.claim(w.id(-3)))
		assert.Equal(w, []string{w.id(-1)}, w.claim(w.id(-2), w.id(-1), w.id(0)))
		assert.Equal(w, 2.0, testutil.ToFloat64(w.in.Metrics.Occurrences.WithLabelValues(w.q.Name, "skipped")))

		for _, started := range []string{"lease_until = 1", "state = 3", "state = 7", "state = 3, wake_at = 9000000000000"} {
			w = piledUp(fresh())
			w.exec("UPDATE delayd_tasks SET attempts = 1, "+started+" WHERE queue_num = ? AND id = ?", w.q.Num, w.id(-3))
			assert.Empty(w, w.claim(w.id(-1)), started)
			assert.NotContains(w, w.armed(), w.id(-1), started)
			assert.Contains(w, w.armed(), w.id(0), "its time is yet to come")
		}

		// Another node, which let the first through when it was alone, claims it between this node's read and its write.
		w = piledUp(fresh())
		New(w.in, w.log).beforeStep = func() {
			w.exec("UPDATE delayd_tasks SET attempts = 1, lease_until = 1, token = 7 WHERE queue_num = ? AND id = ?", w.q.Num, w.id(-3))
		}
		assert.Empty(w, w.claim(w.id(-1)))
	})
}

func TestANodeWithOtherZoneRulesDiesAtAnyStep(t *testing.T) {
	eachStore(t, func(fresh func() *world) {
		for step, reached := 0, true; reached; step++ {
			w := fresh()
			inZone := func(zone string) {
				w.exec("UPDATE delayd_schedules SET rule = ?", []byte(fmt.Sprintf(`{"cron": "0 12 29 2 *", "time_zone": %q}`, zone)))
			}
			w.put(recurrence.Rule{Cron: "0 12 29 2 *", TimeZone: "Etc/GMT-1"}, "1")
			w.takeOver()
			w.exec("DELETE FROM delayd_tasks WHERE queue_num = ?", w.q.Num)
			w.exec("UPDATE delayd_schedules SET wake_at = made_at")
			inZone("Etc/GMT-2")
			reached = w.interrupted(step, func(crash func()) { crash() })
			inZone("Etc/GMT-1")
			w.takeOver()
			assert.Len(w, w.armed(), 1, "step %d", step)
		}
	})
}

func TestAFullBatchSpansQueuesAndLeavesALockedRowOut(t *testing.T) {
	eachStore(t, func(fresh func() *world) {
		const queues = 520
		w := fresh()
		w.put(rule, "1")
		tx, err := w.db.Begin()
		require.NoError(w, err)
		defer tx.Rollback()
		for i := range queues {
			_, err = tx.Exec("INSERT INTO delayd_queues (name, settings, version, created_at, updated_at) VALUES (?, '{}', 1, 1, 1)", fmt.Sprint("many", i))
			require.NoError(w, err)
		}
		_, err = tx.Exec("INSERT INTO delayd_schedules (queue_num, name, rule, state, next_at, made_at, wake_at, withdraw_after, token, created_at, updated_at, payload) " +
			"SELECT num, s.name, rule, state, next_at, made_at, wake_at, 0, token, 1, 1, q.name FROM delayd_schedules s, delayd_queues q WHERE num <> queue_num")
		require.NoError(w, err)
		require.NoError(w, tx.Commit())

		lock, err := w.db.Begin()
		require.NoError(w, err)
		defer lock.Rollback()
		_, lockErr := lock.Exec("SELECT 1 FROM delayd_schedules WHERE queue_num = ? AND name = 'job' FOR UPDATE", w.q.Num)
		if lockErr != nil { // SQLite has no row locks
			require.ErrorContains(w, lockErr, "syntax error")
			require.NoError(w, lock.Rollback())
		}
		for worked := true; worked; {
			var due []ScheduleKey
			due, err = w.DueRecurring(w.Context())
			require.NoError(w, err)
			worked, err = New(w.in, w.log).work(w.Context(), due)
			require.NoError(w, err, "%d were due", len(due))
		}
		_ = lock.Rollback()
		var made int
		require.NoError(w, w.db.QueryRow("SELECT COUNT(*) FROM delayd_tasks JOIN delayd_queues ON num = queue_num WHERE state = 1 AND HEX(payload) = HEX(name)").Scan(&made))
		assert.Equal(w, queues, made, "each with its own schedule's payload")
	})
}

func TestAScheduleThatWasLeasedInTheFutureGoesOn(t *testing.T) {
	eachStore(t, func(fresh func() *world) {
		w := fresh()
		w.put(rule, "1")
		hour := time.Hour.Milliseconds()
		w.exec("UPDATE delayd_schedules SET lease_until = made_at + ?, wake_at = wake_at + ?, next_at = next_at + ?, made_at = made_at + ?", hour, hour, hour, hour)
		due, err := w.DueRecurring(w.Context())
		require.NoError(w, err)
		assert.Len(w, due, 1)
		require.NoError(w, w.work(w.Context(), nil))
		assert.Equal(w, map[string]string{w.id(0): "1"}, w.armed())
	})
}
