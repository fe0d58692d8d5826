package relay

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/storetest"
)

// runStuck relays a backlog that never gets any shorter: the batch at its head, for the queue "stuck", hangs.
func (f *fixture) runStuck() {
	stuck, err := f.store.Queue(f.Context(), "stuck")
	require.NoError(f, err)
	f.backend.on = func(hints []task.Hint) {
		if hints[0].Queue == stuck.Num {
			<-f.Context().Done()
		}
	}
	f.run(f.relay())
}

func (f *fixture) writeStuck(count int) {
	f.putQueue("stuck")
	f.writeMany("stuck", count)
}

func (f *fixture) awaitDue(id string, due task.Millis) {
	f.Helper()
	require.Eventually(f, func() bool {
		t, err := f.store.Get(f.Context(), "q", id)
		return err == nil && t.DueAt == due
	}, time.Minute, 20*time.Millisecond, id)
}

func TestAReschedulePassesABacklog(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		for _, id := range []string{"buried", "late", "newest", "replaced"} {
			f.write(opSchedule, id, 1)
		}
		f.drain(f.relay())

		f.writeStuck(2 * batchRows)
		f.write(opSchedule, "unborn", 1)
		f.write(opReplace, "replaced", 1)
		want := map[string]task.Millis{}
		for _, id := range []string{"buried", "unborn", "replaced"} {
			want[id] = f.write(" Reschedule", id, 2)
		}
		f.exec(`INSERT INTO delayd_outbox (id, op, queue, task_id, delay_ms) VALUES (1000000, 'schedule', 'stuck', 'far', 0)`)
		f.runStuck()
		for id, due := range want {
			f.awaitDue(id, due)
		}

		want["newest"], want["late"] = f.write(opReschedule, "newest", 3), f.store.Now()+4*hourMS
		f.awaitDue("newest", want["newest"])
		// As from a transaction that took its id long ago.
		f.exec(`INSERT INTO delayd_outbox (id, op, queue, task_id, due_at_ms) VALUES (500000, 'reschedule', 'q', 'late', ?)`, int64(want["late"]))
		f.awaitDue("late", want["late"])

		f.exec(`DELETE FROM delayd_outbox WHERE queue = 'stuck'`)
		f.drain(f.relay())
		assert.Empty(t, f.left())
		for id, due := range want {
			assert.Equal(t, due, f.task(id).NextAttemptAt, "%s, once the rows that it passed have come", id)
		}
	})
}

func TestOfManyReschedulesThoseOfTasksThatAreNearlyDueGoFirst(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	f.writeMany("q", 3*batchRows)
	f.drain(f.relay())
	f.writeStuck(batchRows)
	later := f.store.Now() + 5*hourMS
	f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, due_at_ms) SELECT 'reschedule', 'q', task_id + part * ?, ?
		FROM delayd_outbox, (SELECT 0 AS part UNION SELECT 1 UNION SELECT 2)`, batchRows, int64(later))
	f.exec(`UPDATE delayd_outbox SET task_id = 'urgent' WHERE op = 'reschedule' AND task_id = ?`, fmt.Sprint(batchRows+7))
	_, err := storetest.Schedule(t.Context(), f.store, "q", []task.Spec{{ID: "urgent", When: task.When{Delay: 10 * time.Second}}})
	require.NoError(t, err)
	f.runStuck()

	f.awaitDue("urgent", later)
	assert.False(t, slices.ContainsFunc([]string{"0", "700", "1499"}, func(id string) bool { return f.task(id).DueAt == later }), "the others wait their turn")
}

func TestAReplacePassesABacklogWhenItsTaskIsNearlyDue(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		f.writeStuck(2 * batchRows)
		later := f.write(opReplace, "cart", 1)
		_, err := storetest.Schedule(t.Context(), f.store, "q", []task.Spec{{ID: "cart", When: task.When{Delay: 10 * time.Second}}})
		require.NoError(t, err)
		f.runStuck()
		f.awaitDue("cart", later)
	})
}
