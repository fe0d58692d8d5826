package recurring

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/dbpoll"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/observe/metrics"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/upkeep/retention"
)

// period is so long that no time falls due while a test runs.
const period = 300 * task.Day

// world is one queue in a real store. Its schedule is named job.
type world struct {
	*testing.T
	*Table
	db  *sql.DB
	in  *intake.Intake
	log *slog.Logger
	q   *queue.Queue
}

func eachStore(t *testing.T, test func(fresh func() *world)) {
	testenv.EachStore(t, func(t *testing.T, url string) {
		database, err := dburl.Parse(url)
		require.NoError(t, err)
		require.NoError(t, sqldb.Migrate(t.Context(), database))
		log := slog.New(slog.DiscardHandler)
		s, err := store.Open(t.Context(), database, log)
		require.NoError(t, err)
		defer s.Close()
		db := database.Open(1)
		defer db.Close()
		in, made := &intake.Intake{Store: s, Backend: dbpoll.New(s, time.Second, log), Metrics: metrics.New()}, 0
		New(in, log)
		test(func() *world {
			made++
			w := &world{T: t, Table: NewTable(s), db: db, in: in, log: log}
			w.exec("DELETE FROM delayd_schedules")
			w.exec("INSERT INTO delayd_queues (name, settings, version, created_at, updated_at) VALUES (?, '{}', 1, 1, 1)", fmt.Sprint("q", made))
			w.q, err = s.Queue(t.Context(), fmt.Sprint("q", made))
			require.NoError(t, err)
			return w
		})
	})
}

func (w *world) exec(query string, args ...any) {
	_, err := w.db.Exec(query, args...)
	require.NoError(w, err)
}

func (w *world) change(change func(*recurrence.Schedule, task.Millis) bool) {
	require.NoError(w, w.ChangeSchedule(w.Context(), w.q.Name, "job", func(s *recurrence.Schedule, now task.Millis) (bool, error) { return change(s, now), nil }))
}

func (w *world) put(rule recurrence.Rule, payload string) {
	w.change(func(s *recurrence.Schedule, now task.Millis) bool { return s.Put(rule, []byte(payload), now) })
}

func (w *world) become(state recurrence.State) {
	w.change(func(s *recurrence.Schedule, now task.Millis) bool { return s.Become(state, now) })
}

// takeOver is another node's work, once any lease has run out.
func (w *world) takeOver() {
	w.exec("UPDATE delayd_schedules SET lease_until = 1 WHERE lease_until > 0")
	require.NoError(w, w.work(w.Context(), nil))
}

func (w *world) work(ctx context.Context, beforeStep func()) error {
	r := New(w.in, w.log)
	r.beforeStep = beforeStep
	_, err := r.work(ctx, []ScheduleKey{{Queue: w.q.Num, Name: "job"}})
	return err
}

// interrupted is a node's work, with something done before one of its steps. It reports whether there was such a step.
func (w *world) interrupted(step int, meanwhile func(crash func())) (reached bool) {
	ctx, crash := context.WithCancel(w.Context())
	defer crash()
	_ = w.work(ctx, func() { // it may fail, and must do no harm
		if step == 0 {
			reached = true
			meanwhile(crash)
		}
		step--
	})
	return reached
}

// armed returns the payloads of the tasks that would fire, by id.
func (w *world) armed() map[string]string {
	rows, err := w.db.Query("SELECT id, payload FROM delayd_tasks WHERE queue_num = ? AND state = ?", w.q.Num, task.Scheduled)
	require.NoError(w, err)
	defer rows.Close()
	found := map[string]string{}
	for rows.Next() {
		var id string
		var payload []byte
		require.NoError(w, rows.Scan(&id, &payload))
		found[id] = string(payload)
	}
	require.NoError(w, rows.Err())
	return found
}

// id names the occurrence n periods after the next one.
func (w *world) id(n int) string {
	step := task.Millis(period.Milliseconds())
	return task.OccurrenceID("job", (w.Now()/step+1+task.Millis(n))*step)
}

func timeOf(id string) task.Millis {
	_, at, _ := task.ParseOccurrenceID(id)
	return at
}

// claim returns the ids that it wins.
func (w *world) claim(ids ...string) (won []string) {
	claimed, err := w.Claim(w.Context(), w.q.Num, ids, store.Terms{Lease: time.Minute})
	require.NoError(w, err)
	for _, t := range claimed.Won {
		won = append(won, t.ID)
	}
	return won
}

func (w *world) cancel(id string) {
	results, err := w.in.Apply(w.Context(), w.q.Name, []intake.Request{w.in.Cancelling(id, false, task.Origin{})}, intake.Caller{})
	require.NoError(w, err)
	require.NoError(w, results[0].Err)
}

// purge is retention of no length.
func (w *world) purge() {
	time.Sleep(5 * time.Millisecond) // a finish is stamped with the next millisecond
	w.exec("UPDATE delayd_schedules SET caught_up_at = 0")
	for _, state := range []task.State{task.Succeeded, task.Cancelled} {
		_, _, err := retention.Deleter{Store: w.Store, Deletable: w.WithoutNeededOccurrences}.DeleteFinished(w.Context(), w.q.Num, state, 0, task.Cursor{})
		require.NoError(w, err)
	}
}

func (w *world) fireDue() int {
	result, err := w.db.Exec("UPDATE delayd_tasks SET state = ?, attempts = 1, token = 7, wake_at = ? WHERE queue_num = ? AND state = ? AND due_at <= ?",
		task.Succeeded, w.Now(), w.q.Num, task.Scheduled, w.Now())
	require.NoError(w, err)
	fired, err := result.RowsAffected()
	require.NoError(w, err)
	return int(fired)
}

// downFor leaves things as they would be had every node stopped some periods ago, with one occurrence made ahead.
func (w *world) downFor(periods int, all bool) {
	w.put(recurrence.Rule{Every: period, CatchUpAll: all}, "1")
	first := timeOf(w.id(-periods))
	_, err := w.in.Schedule(w.Context(), w.q.Name, []task.Spec{{ID: w.id(-periods), When: task.When{At: first}, Payload: []byte("1")}}, intake.Caller{})
	require.NoError(w, err)
	w.exec("UPDATE delayd_tasks SET wake_at = due_at WHERE queue_num = ?", w.q.Num)
	w.exec("UPDATE delayd_schedules SET withdraw_after = 0, made_at = ?, wake_at = ?, next_at = ?", first.Add(-period), first.Add(-recurrence.Margin), first.Add(period))
}

var rule = recurrence.Rule{Every: period}

func TestACrashOrAStallAtAnyStep(t *testing.T) {
	eachStore(t, func(fresh func() *world) {
		for name, c := range map[string]struct {
			meanwhile func(w *world, crash func())
			want      string
		}{
			"crash":  {func(_ *world, crash func()) { crash() }, "2"},
			"stall":  {func(w *world, _ func()) { w.takeOver() }, "2"},
			"change": {func(w *world, _ func()) { w.put(rule, "3"); w.takeOver() }, "3"},
			"pause":  {func(w *world, _ func()) { w.become(recurrence.Paused); w.takeOver() }, ""},
			"delete": {func(w *world, _ func()) { w.become(recurrence.Absent); w.takeOver(); w.purge() }, ""},
		} {
			for _, existed := range []bool{false, true} {
				for step, reached := 0, true; reached; step++ {
					w := fresh()
					if existed {
						w.put(rule, "1")
						w.takeOver()
					}
					w.put(rule, "2")
					reached = w.interrupted(step, func(crash func()) { c.meanwhile(w, crash) })
					w.takeOver()
					want := map[string]string{w.id(0): c.want}
					if c.want == "" {
						clear(want)
					}
					if reached || step == 0 {
						assert.Equal(w, want, w.armed(), "%s before step %d", name, step)
					}
				}
			}
		}
	})
}

func TestAShortRetentionDoublesNothing(t *testing.T) {
	eachStore(t, func(fresh func() *world) {
		for _, crashes := range []bool{false, true} {
			for step, reached := 0, true; reached; step++ {
				w, fired := fresh(), 0
				w.downFor(3, true)
				reached = w.interrupted(step, func(crash func()) {
					if crashes {
						crash()
					} else {
						w.takeOver()
					}
					fired += w.fireDue()
					w.purge()
				})
				w.takeOver()
				assert.Equal(w, 3, fired+w.fireDue(), "step %d, crash %t", step, crashes)
			}
		}
	})
}

func TestACancelStandsAndAWithdrawalDoesNot(t *testing.T) {
	eachStore(t, func(fresh func() *world) {
		for _, cancelWhile := range []recurrence.State{recurrence.Active, recurrence.Paused, recurrence.Absent} {
			w := fresh()
			w.put(rule, "1")
			w.takeOver()
			for _, state := range []recurrence.State{recurrence.Active, recurrence.Paused} {
				w.become(state)
				w.takeOver()
				if state == cancelWhile {
					w.cancel(w.id(0))
				}
			}
			require.Empty(w, w.armed())
			w.purge()
			w.become(recurrence.Active)
			w.takeOver()
			assert.Equal(w, cancelWhile == recurrence.Absent, len(w.armed()) == 1, "cancelled in state %d", cancelWhile)
		}
	})
}

func TestCatchingUp(t *testing.T) {
	eachStore(t, func(fresh func() *world) {
		w := fresh()
		w.downFor(3, false)
		assert.Empty(w, w.claim(w.id(-3)), "what was made ahead must wait for the catching up")
		var logged strings.Builder
		w.log = slog.New(slog.NewTextHandler(&logged, nil))
		w.takeOver()
		assert.Equal(w, map[string]string{w.id(-1): "1", w.id(0): "1"}, w.armed())
		assert.Contains(w, logged.String(), fmt.Sprintf("schedule=job from=%s before=%s", timeOf(w.id(-3)), timeOf(w.id(-1))))

		w = fresh()
		w.downFor(3, true)
		w.takeOver()
		assert.Len(w, w.armed(), 4)
		assert.Len(w, w.claim(w.id(-3)), 1)
	})
}

func TestAScheduleThatCannotBeWorkedIsCounted(t *testing.T) {
	eachStore(t, func(fresh func() *world) {
		w := fresh()
		w.put(rule, "1")
		w.takeOver()
		failures := w.in.Metrics.ScheduleFailures.WithLabelValues(w.q.Name)
		assert.Zero(w, testutil.ToFloat64(failures))
		w.put(recurrence.Rule{Cron: "0 0 * * *", TimeZone: "Mars/Olympus"}, "1")
		assert.ErrorContains(w, w.work(w.Context(), nil), "does not understand its rule")
		assert.Equal(w, 1.0, testutil.ToFloat64(failures))
	})
}

func TestAPassingFailureDoesNotWaitOutTheLease(t *testing.T) {
	eachStore(t, func(fresh func() *world) {
		w := fresh()
		w.put(rule, "1")
		err := w.work(w.Context(), func() { w.exec("UPDATE delayd_tasks SET token = token - 1 WHERE queue_num = ?", w.q.Num) })
		require.True(w, task.IsPassing(err), err)
		var leaseEnds task.Millis
		require.NoError(w, w.db.QueryRow("SELECT lease_until FROM delayd_schedules WHERE queue_num = ?", w.q.Num).Scan(&leaseEnds))
		now, err := w.in.Store.ReadNow(w.Context())
		require.NoError(w, err)
		assert.LessOrEqual(w, leaseEnds, now.Add(lookEvery))
	})
}

func TestADeletedQueueTakesItsSchedules(t *testing.T) {
	eachStore(t, func(fresh func() *world) {
		w := fresh()
		w.put(rule, "1")
		require.NoError(w, w.DeleteQueue(w.Context(), w.q.Name, true))
		due, err := w.DueRecurring(w.Context())
		require.NoError(w, err)
		assert.Empty(w, due)
		_, err = retention.Deleter{Store: w.Store}.Purge(w.Context())
		require.NoError(w, err)
		s, err := w.GetSchedule(w.Context(), w.q.Num, "job")
		require.NoError(w, err)
		assert.Zero(w, s.Nonce)
	})
}
