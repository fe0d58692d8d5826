package retention

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/storetest"
	"github.com/delayd/delayd/internal/upkeep/recurring"
)

const kept = time.Hour

// troubled is a real store, some of whose reads time out.
type troubled struct {
	Deleter
	fails func(task.QueueNum, task.Cursor) bool
}

func (s troubled) DeleteFinished(ctx context.Context, queue task.QueueNum, state task.State, retention time.Duration, after task.Cursor) (task.Cursor, bool, error) {
	if s.fails(queue, after) {
		return after, false, context.DeadlineExceeded
	}
	return s.Deleter.DeleteFinished(ctx, queue, state, retention, after)
}

func TestDeleting(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, url string) {
		ctx := t.Context()
		database, err := dburl.Parse(url)
		require.NoError(t, err)
		require.NoError(t, sqldb.Migrate(ctx, database))
		st, err := store.Open(ctx, database, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		s := Deleter{Store: st, Deletable: recurring.NewTable(st).WithoutNeededOccurrences}
		defer s.Close()
		db := database.Open(1)
		defer db.Close()
		queues := map[string]task.QueueNum{}
		for _, name := range []string{"bank", "shop.orders"} {
			q, err := s.PutQueue(ctx, name, func(*queue.Settings) (queue.Settings, error) { return queue.Settings{Retention: kept}, nil })
			require.NoError(t, err)
			queues[name] = q.Num
		}
		expired := func(queue, id string, ago time.Duration) {
			_, err := db.Exec("INSERT INTO delayd_tasks (queue_num, id, state, wake_at, token, due_at, created_at, task_key) VALUES (?, ?, ?, ?, 1, 0, 0, '')",
				queues[queue], id, task.Cancelled, s.Now().Add(-kept-ago))
			require.NoError(t, err)
		}
		exists := func(id string) (found bool) {
			require.NoError(t, db.QueryRow("SELECT COUNT(*) FROM delayd_tasks WHERE id = ?", id).Scan(&found))
			return found
		}
		pass := func(w *walk) error {
			_, err := w.pass(ctx)
			return err
		}

		expired("shop.orders", "behind-a-failing-queue", time.Second)
		require.Error(t, pass(&walk{store: troubled{s, func(q task.QueueNum, _ task.Cursor) bool { return q == queues["bank"] }}}))
		require.False(t, exists("behind-a-failing-queue"))

		expired("bank", "recent", time.Second)
		expired("bank", "old", task.Day)
		everyday := &walk{store: troubled{s, func(_ task.QueueNum, after task.Cursor) bool { return after.At == 0 }}}
		require.NoError(t, pass(everyday), "it never reads from the head")
		require.False(t, exists("recent"))
		require.NoError(t, pass(&walk{store: s, fromHead: true}))
		require.False(t, exists("old"))

		_, err = db.Exec("INSERT INTO delayd_schedules (queue_num, name, rule, state, next_at, made_at, wake_at, withdraw_after, token, created_at, updated_at) "+
			"VALUES (?, 'job', 'unreadable', 1, 3, 1, 1, 0, 1, 1, 1)", queues["bank"])
		require.NoError(t, err)
		for id, stays := range map[string]bool{"beside-a-stuck-schedule": false, "order:20990102T030405Z": false, "job:20990102T030405Z": true} {
			expired("bank", id, time.Second)
			require.NoError(t, pass(&walk{store: s, fromHead: true}))
			assert.Equal(t, stays, exists(id), id)
		}

		outbox := catalog.Outbox{Name: "never read", QueuePrefix: "shop."}
		require.NoError(t, s.RecordOutbox(ctx, outbox))
		expired("shop.orders", "may-be-needed", 6*task.Day)
		expired("shop.orders", "given-up-on", 8*task.Day)
		expired("bank", "not-its-queue", time.Second)
		require.NoError(t, pass(everyday))
		require.NoError(t, pass(&walk{store: s, fromHead: true}))
		require.True(t, exists("may-be-needed"))
		require.False(t, exists("given-up-on"))
		require.False(t, exists("not-its-queue"))

		for _, outbox.RelayedUntil = range []task.Millis{s.Now(), 0} { // the second is a node that cannot reach it
			require.NoError(t, s.RecordOutbox(ctx, outbox))
		}
		require.NoError(t, pass(everyday))
		require.False(t, exists("may-be-needed"))
	})
}

func TestPurgingManyQueuesTakesAStatementForEach(t *testing.T) {
	t.Parallel()
	const queues = 100
	ctx := t.Context()
	tap, url := testenv.Tap(t, testenv.MySQL(t))
	st, kept := storetest.Open(t, url, "kept")
	for i := range queues + 1 {
		q := kept
		if i < queues {
			q = storetest.Put(t, st, fmt.Sprint("q", i))
		}
		_, err := storetest.Schedule(ctx, st, q.Name, []task.Spec{{ID: "a"}})
		require.NoError(t, err)
		if q != kept {
			require.NoError(t, st.DeleteQueue(ctx, q.Name, true))
		}
	}
	var statements atomic.Int64
	tap.Before(func(string) bool { return statements.Add(1) > 0 })
	purge := func() int64 {
		for more := true; more; {
			var err error
			more, err = Deleter{Store: st}.Purge(ctx)
			require.NoError(t, err)
		}
		return statements.Swap(0)
	}
	require.InDelta(t, queues, purge(), 30)
	require.Less(t, purge(), int64(10), "while their rows are kept")
	left, err := sqldb.Column[task.QueueNum](ctx, st.Main, "SELECT queue_num FROM delayd_tasks WHERE queue_num > 0")
	require.NoError(t, err)
	require.Equal(t, []task.QueueNum{kept.Num}, left)
}
