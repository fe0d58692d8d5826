package relay

import (
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/observe/metrics"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

const hourMS = 3600_000

// fixture is an application's database, and a store with the queue "q". Nothing dispatches.
type fixture struct {
	testing.TB
	url     string
	app     *sql.DB
	store   *store.Store
	metrics *metrics.Metrics
	backend *armings
}

// armings stands where a backend would, to see each task as it is stored.
type armings struct {
	backend.Backend
	on func([]task.Hint)
}

func (a *armings) Arm(hints []task.Hint) { a.on(hints) }
func (a *armings) Disarm([]task.Hint)    {}

func newFixture(t testing.TB, url string) *fixture { return newFixtureOn(t, url, testenv.SQLite(t)) }

func newFixtureOn(t testing.TB, url, storeURL string) *fixture {
	database, err := dburl.Parse(storeURL)
	require.NoError(t, err)
	require.NoError(t, sqldb.Migrate(t.Context(), database))
	s, err := store.Open(t.Context(), database, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	f := &fixture{
		TB: t, url: url, store: s, metrics: metrics.New(), backend: &armings{on: func([]task.Hint) {}},
		app: testenv.OpenApplication(t, url, testenv.Either(url, outbox.MySQLSchema, outbox.PostgresSchema), outbox.SQLiteSchema),
	}
	f.putQueue("q")
	return f
}

func (f *fixture) putQueue(name string) {
	_, err := f.store.PutQueue(f.Context(), name, func(*queue.Settings) (queue.Settings, error) { return queue.Settings{}, nil })
	require.NoError(f, err)
}

// relay returns another node's relay, not yet running.
func (f *fixture) relay() *Relay {
	o, err := Open(f.url)
	require.NoError(f, err)
	f.Cleanup(func() { o.Close() })
	return &Relay{Outbox: o, Log: slog.New(slog.DiscardHandler), Intake: &intake.Intake{Store: f.store, Backend: f.backend, Metrics: f.metrics}}
}

func (f *fixture) run(r *Relay) (stop func()) {
	ctx, cancel := context.WithCancel(f.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	f.Cleanup(stop)
	return stop
}

func (f *fixture) drain(r *Relay) {
	for found := true; found; {
		var err error
		found, _, err = r.pass(f.Context())
		require.NoError(f, err)
	}
}

func (f *fixture) exec(statement string, args ...any) {
	f.Helper()
	_, err := f.app.Exec(testenv.Bind(f.url, statement), args...)
	require.NoError(f, err)
}

const insertTimed = `INSERT INTO delayd_outbox (op, queue, task_id, due_at_ms) VALUES (?, 'q', ?, ?)`

// write commits a row for a time so many hours ahead, and returns that time.
func (f *fixture) write(op, id string, hours task.Millis) task.Millis {
	at := f.store.Now() + hours*hourMS
	f.exec(insertTimed, op, id, int64(at))
	return at
}

// writeMany commits count schedules in one INSERT … SELECT, with ids from 0.
func (f *fixture) writeMany(queue string, count int) {
	f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms)
		WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
		SELECT 'schedule', ?, a.i * 1000 + b.i, 3600000 FROM n AS a, n AS b WHERE a.i * 1000 < ? AND a.i * 1000 + b.i < ?`, queue, count, count)
}

func (f *fixture) task(id string) *task.Task {
	f.Helper()
	t, err := f.store.Get(f.Context(), "q", id)
	require.NoError(f, err)
	return t
}

// left returns the error of each row that remains, by task id.
func (f *fixture) left() map[string]string {
	rows, err := f.app.Query(`SELECT task_id, COALESCE(error, '') FROM delayd_outbox`)
	require.NoError(f, err)
	left := map[string]string{}
	for rows.Next() {
		var id, text string
		require.NoError(f, rows.Scan(&id, &text))
		left[id] = text
	}
	require.NoError(f, rows.Err())
	return left
}

func (f *fixture) awaitDrained() {
	f.await(`SELECT NOT EXISTS (SELECT 1 FROM delayd_outbox WHERE lane < 2)`)
}

// await waits until a query gives true.
func (f *fixture) await(query string) {
	require.Eventually(f, func() bool {
		var holds bool
		return f.app.QueryRow(query).Scan(&holds) == nil && holds
	}, 5*time.Minute, 10*time.Millisecond)
}
