package relay

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

func TestEachTaskEndsAsIfItsRowsHadComeInOrder(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, random := newFixture(t, testenv.SQLite(t)), rand.New(rand.NewPCG(seed, 0))
			// For each task: when it is due, or 0 once it is cancelled.
			want := map[string]task.Millis{}
			for range 120 {
				id, op := fmt.Sprint(random.IntN(25)), []string{opSchedule, opReplace, opReplace, opReschedule, opCancel}[random.IntN(5)]
				due, exists := want[id]
				if op == opReschedule && !exists {
					continue
				}
				switch at := f.write(op, id, task.Millis(1+random.IntN(1000))); {
				case op == opCancel:
					want[id] = 0
				case op == opReplace, op == opSchedule && !exists, op == opReschedule && due != 0:
					want[id] = at
				}
			}
			f.backend.on = func(hints []task.Hint) {
				for _, hint := range hints {
					assert.NotZero(t, want[hint.ID], "%s was armed, though its cancel was waiting", hint.ID)
				}
			}

			// Small batches, so that cancels overtake; and each comes again later, as from a node that stalled.
			r, stalled := f.relay(), [][]*row{}
			for {
				limit := 1 + random.IntN(12)
				rows, err := r.read(t.Context(), limit)
				require.NoError(t, err)
				if len(rows) == 0 {
					break
				}
				again, err := r.read(t.Context(), limit)
				require.NoError(t, err)
				require.NoError(t, r.apply(t.Context(), rows))
				require.NoError(t, r.settle(t.Context(), rows))
				stalled = append(stalled, again)
			}
			for _, i := range random.Perm(len(stalled)) {
				require.NoError(t, r.apply(t.Context(), stalled[i]))
			}

			assert.Empty(t, f.left())
			for id, due := range want {
				assert.Equal(t, due, f.task(id).NextAttemptAt, id)
			}
		})
	}
}

func TestACancelThatOvertakesAReplaceOfADeliveredTaskStillWins(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		f := newFixtureOn(t, url, testenv.Either(url, url, testenv.SQLite(t)))
		r := f.relay()
		f.write(opSchedule, "a", -1)
		f.drain(r)
		f.deliver("a")
		f.write(opReplace, "a", -1)
		f.write(opCancel, "a", 0)
		r.limit = 1
		_, _, err := r.pass(t.Context())
		require.NoError(t, err)
		require.Equal(t, task.Succeeded, f.task("a").State)
		f.drain(r)
		assert.Equal(t, task.Prevented, f.task("a").Outcome())
		assert.Equal(t, task.Cancelled, f.task("a").State)
	})
}

func (f *fixture) deliver(id string) {
	t := f.task(id)
	var won []*task.Task
	for len(won) == 0 { // until the millisecond of its schedule is over
		claimed, err := f.store.Claim(f.Context(), t.Queue, []string{id}, store.Terms{Lease: task.Day})
		require.NoError(f, err)
		won = claimed.Won
	}
	_, err := f.store.Record(f.Context(), []store.Change{store.Ending(won[0], func(t *task.Task) {
		t.Conclude(task.Report{Result: task.Accepted}, task.Retry{}, f.store.Now())
	})})
	require.NoError(f, err)
}

func TestACancelThatComesAgainSparesAReplaceThroughTheAPI(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	r := f.relay()
	f.write(opCancel, "a", 0)
	again, err := r.read(t.Context(), 1)
	require.NoError(t, err)
	f.drain(r)
	_, err = r.Intake.Schedule(t.Context(), "q", []task.Spec{{ID: "a", IfExists: task.Replace}}, intake.Caller{})
	require.NoError(t, err)
	require.NoError(t, r.apply(t.Context(), again))
	assert.Equal(t, task.Scheduled, f.task("a").State)
}

func TestARowThatChangesNothingIsCountedAsThat(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	r := f.relay()
	for _, op := range []string{opSchedule, opCancel, opSchedule, opReschedule, opCancel, opReplace, opSchedule} {
		f.write(op, "a", 1)
		f.drain(r)
	}
	count := func(result string) float64 {
		return testutil.ToFloat64(f.metrics.OutboxRows.WithLabelValues(r.Outbox.name, result))
	}
	assert.Equal(t, []float64{3, 4}, []float64{count("applied"), count("unchanged")})
}

func TestAWritersOwnCreationTimeIsRefusedWhereADelayCountsFromIt(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		now := int64(f.store.Now())
		for id, created := range map[string]int64{"micro": now * 1000, "local": now + 8*hourMS, "seconds": now / 1000, "zero": 0, "right": now} {
			f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, created_at_ms) VALUES ('schedule', 'q', ?, 1000, ?)`, id, created)
		}
		f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, created_at_ms) VALUES ('cancel', 'q', 'paid', ?)`, now*1000)
		f.drain(f.relay())
		require.Len(t, f.left(), 4)
		for _, cause := range f.left() {
			assert.Contains(t, cause, "created_at_ms: ")
		}
		assert.Equal(t, []task.State{task.Scheduled, task.Cancelled}, []task.State{f.task("right").State, f.task("paid").State})
	})
}

func TestARescheduleOfATaskThatMayReturnIsKept(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	f.write(opSchedule, "a", 1)
	f.drain(f.relay())
	change := func(apply func(*task.Task, task.Cause)) {
		_, err := f.store.Change(t.Context(), "q", []store.Change{{ID: "a", Apply: func(t *task.Task, by task.Cause) (bool, error) {
			apply(t, by)
			return true, nil
		}}})
		require.NoError(t, err)
	}
	change(func(t *task.Task, by task.Cause) {
		by.Prior = t.AsPrior()
		t.Cancel(by)
	})
	later := f.write(opReschedule, "a", 5)
	f.drain(f.relay())
	change(func(t *task.Task, by task.Cause) {
		cancel, _ := t.Undoable()
		t.Undo(cancel, by)
	})
	assert.Equal(t, later, f.task("a").NextAttemptAt)
}

func TestAWritersOwnCreationTimeCannotArmAPaidOrder(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	now := int64(f.store.Now())
	const insert = `INSERT INTO delayd_outbox (op, queue, task_id, due_at_ms, created_at_ms) VALUES (?, 'q', ?, ?, ?)`
	for id, created := range map[string][2]int64{"micro": {now * 1000, now}, "zero": {now, 0}} {
		f.exec(insert, opReplace, id, now, created[0])
		f.exec(insert, opCancel, id, nil, created[1])
	}
	r := f.relay()
	for range 4 {
		r.limit = 1
		_, _, err := r.pass(t.Context())
		require.NoError(t, err)
	}
	assert.Equal(t, []task.State{task.Cancelled, task.Cancelled}, []task.State{f.task("micro").State, f.task("zero").State})
}

func TestTheLastCancelOutlastsAnyNumberOfReplaces(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	for range 25 {
		f.write(opReplace, "a", 1)
	}
	for _, op := range []string{opCancel, opReplace, opCancel} {
		f.write(op, "a", 1)
	}
	r := f.relay()
	for range 28 {
		r.limit = 1
		_, _, err := r.pass(t.Context())
		require.NoError(t, err)
	}
	assert.Empty(t, f.left())
	assert.Equal(t, task.Cancelled, f.task("a").State)
}

func TestARescheduleThatComesBeforeItsReplaceIsKept(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	f.write(opCancel, "a", 0)
	f.write(opReplace, "a", 1)
	f.exec(`UPDATE delayd_outbox SET error = 'refused by an older node' WHERE op = 'replace'`)
	later := f.write(opReschedule, "a", 2)
	f.drain(f.relay())
	f.exec(`UPDATE delayd_outbox SET error = NULL`)
	f.drain(f.relay())
	assert.Equal(t, later, f.task("a").NextAttemptAt)
}
