package relay

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

func TestCancelsGoFirstEvenFromBehindABacklog(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		f.backend.on = func(hints []task.Hint) {
			assert.False(t, slices.ContainsFunc(hints, func(h task.Hint) bool { return h.ID == "paid" }), "it could have fired")
		}
		f.write(opSchedule, "paid", -1)
		f.write(opReschedule, "paid", -1)
		f.writeMany("q", batchRows+10)
		f.write("Cancel", "paid", 0)
		f.drain(f.relay())
		assert.Equal(t, task.Cancelled, f.task("paid").State)
		assert.Equal(t, task.Scheduled, f.task(fmt.Sprint(batchRows+9)).State)
		assert.Empty(t, f.left(), "a reschedule that the cancel overtook is no error")
	})
}

func TestARowAppliedAgainAfterItsTaskIsGoneHasTheSameKey(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	r := f.relay()
	keyAfterApplying := func() string {
		rows, err := r.read(t.Context(), 1)
		require.NoError(t, err)
		require.NoError(t, r.apply(t.Context(), rows))
		key := f.task("a").Key
		require.NoError(t, f.store.DeleteQueue(t.Context(), "q", true))
		f.putQueue("q")
		return key
	}
	f.write(opSchedule, "a", 1)
	first := keyAfterApplying()
	assert.Equal(t, first, keyAfterApplying())

	f.write(opSchedule, "a", 1)
	f.exec(`DELETE FROM delayd_outbox WHERE id = 1`)
	assert.NotEqual(t, first, keyAfterApplying(), "another row is another use of the id")
}

func TestEachTasksRowsGoInOrder(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	f.backend.on = func(hints []task.Hint) {
		for _, hint := range hints {
			assert.Greater(t, hint.At, f.store.Now(), "%s could have fired before it was moved", hint.ID)
		}
	}
	f.write(opSchedule, "later", -1)
	later := f.write(opReschedule, "later", 2)
	f.write(opSchedule, "sooner", 5)
	f.write(opReschedule, "sooner", 9)
	sooner := f.write(opReschedule, "sooner", 3)
	f.write(opReschedule, "premature", 7)
	premature := f.write(opSchedule, "premature", 4)
	f.drain(f.relay())

	assert.Equal(t, later, f.task("later").DueAt)
	assert.Equal(t, sooner, f.task("sooner").DueAt)
	assert.Equal(t, premature, f.task("premature").DueAt)
	assert.Len(t, f.left(), 1)
	assert.Contains(t, f.left()["premature"], "has no task")
}

func TestAnOpenTransactionBlocksNothingAndIsNotSkipped(t *testing.T) {
	testenv.EachServer(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		r := f.relay()
		f.write(opSchedule, "before", 1)
		tx, err := f.app.Begin()
		require.NoError(t, err)
		defer tx.Rollback()
		_, err = tx.Exec(testenv.Bind(url, insertTimed), opSchedule, "late", int64(f.store.Now()))
		require.NoError(t, err)
		f.writeMany("q", 200)
		f.writeMany("missing", 200)
		f.drain(r) // a wait for the open row would end in a lock timeout

		require.NoError(t, tx.Commit())
		f.drain(r)
		assert.Equal(t, task.Scheduled, f.task("late").State)
		assert.Len(t, f.left(), 200)
	})
}

func TestAStalledRelayCannotUndoNewerChanges(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		f, ctx := newFixture(t, url), t.Context()
		stalled, other := f.relay(), f.relay()
		for _, id := range []string{"by-row", "by-api", "cancelled"} {
			f.write(opSchedule, id, 1)
			f.write(opReschedule, id, 2)
		}
		held, err := stalled.read(ctx, batchRows)
		require.NoError(t, err)

		f.drain(other)
		newer := f.write(opReschedule, "by-row", 3)
		f.write(opCancel, "cancelled", 0)
		f.drain(other)
		_, err = other.Intake.Apply(ctx, "q", []intake.Request{other.Intake.Moving(intake.Move{ID: "by-api", When: task.When{At: newer}})}, intake.Caller{})
		require.NoError(t, err)

		require.NoError(t, stalled.apply(ctx, held))
		require.NoError(t, stalled.settle(ctx, held))
		assert.Equal(t, newer, f.task("by-row").DueAt)
		assert.Equal(t, newer, f.task("by-api").DueAt)
		assert.Equal(t, task.Cancelled, f.task("cancelled").State)
		assert.Empty(t, f.left())
		assert.True(t, stalled.standingBy)

		// Now the other stalls. The first takes over at its second look.
		newest := f.write(opReschedule, "by-row", 4)
		for _, wantFound := range []bool{false, true} {
			found, _, err := stalled.pass(ctx)
			require.NoError(t, err)
			assert.Equal(t, wantFound, found)
		}
		assert.Equal(t, newest, f.task("by-row").DueAt)
	})
}

func TestRowsThatReuseIDsAreNotTakenForOldOnes(t *testing.T) {
	testenv.EachServer(t, func(t *testing.T, url string) {
		f, ctx := newFixture(t, url), t.Context()
		stalled, other := f.relay(), f.relay()
		f.write(opSchedule, "a", 1)
		f.write(opReschedule, "a", 2)
		f.exec(`UPDATE delayd_outbox SET created_at_ms = created_at_ms - 1000`)
		held, err := stalled.read(ctx, batchRows)
		require.NoError(t, err)
		f.drain(other)

		f.exec(`TRUNCATE delayd_outbox` + testenv.Either(url, "", " RESTART IDENTITY"))
		newer := f.write(opReschedule, "a", 3)
		require.NoError(t, stalled.apply(ctx, held))
		require.NoError(t, stalled.settle(ctx, held))
		f.drain(other)
		assert.Equal(t, newer, f.task("a").DueAt)
	})
}

func TestSeveralRelaysLeaveEachTaskAtItsLastReschedule(t *testing.T) {
	testenv.EachServer(t, func(t *testing.T, url string) {
		f := newFixtureOn(t, url, testenv.MySQL(t))
		stops := []func(){f.run(f.relay()), f.run(f.relay()), f.run(f.relay())}
		last := make([]task.Millis, 8)
		var writers sync.WaitGroup
		for i := range last {
			writers.Go(func() {
				for n := range task.Millis(60) {
					op := map[bool]string{true: opSchedule, false: opReschedule}[n == 0]
					last[i] = f.store.Now() + hourMS*(1+n*7%10)
					_, err := f.app.Exec(testenv.Bind(url, insertTimed), op, fmt.Sprint(i), int64(last[i]))
					assert.NoError(t, err)
					if i == 0 && (n == 20 || n == 40) {
						stops[n/20]() // wherever in a batch it is
					}
				}
			})
		}
		writers.Wait()
		f.awaitDrained()
		stops[0]()
		assert.Empty(t, f.left())
		for i, want := range last {
			assert.Equal(t, want, f.task(fmt.Sprint(i)).DueAt)
		}
	})
}
