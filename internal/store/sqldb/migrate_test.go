package sqldb

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/testenv"
)

func TestAFirstStartCanBeStoppedAtAnyStatement(t *testing.T) {
	t.Parallel()
	for stopAt, stopped := int64(1), true; stopped; stopAt++ {
		url := testenv.MySQL(t)
		tap, tapped := testenv.Tap(t, url)
		ctx, stop := context.WithCancel(t.Context())
		var writes atomic.Int64
		tap.Before(func(Statement string) bool {
			// To stop at a read leaves what the next write would find. Without its unlock, a start only waits for the lock to lapse.
			verb := strings.Fields(Statement)[0]
			if verb == "SELECT" || verb == "SET" || verb == "UPDATE" && strings.Contains(Statement, "delayd_migration_lock") || writes.Add(1) != stopAt {
				return true
			}
			stop()
			return false
		})
		database, err := dburl.Parse(tapped)
		require.NoError(t, err)
		err = Migrate(ctx, database)
		stopped = ctx.Err() != nil
		stop()
		require.True(t, stopped || err == nil && stopAt > 10, "write %d: %v", stopAt, err)

		t.Logf("starting again after a stop at write %d", stopAt)
		require.NotEmpty(t, open(t, url).Deployment())
		tap.Close()
	}
}

func open(t *testing.T, url string) *DB {
	database, err := dburl.Parse(url)
	require.NoError(t, err)
	require.NoError(t, Migrate(t.Context(), database))
	db, err := Open(t.Context(), database, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestMigrations(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, url string) {
		t.Parallel()
		database, err := dburl.Parse(url)
		require.NoError(t, err)
		_, err = Open(t.Context(), database, slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, "run `delayd migrate`")

		if !database.SQLite { // which is for one node
			var nodes sync.WaitGroup
			for range 4 {
				nodes.Go(func() { assert.NoError(t, Migrate(t.Context(), database)) })
			}
			nodes.Wait()
		}
		s := open(t, url)
		assert.Len(t, s.Deployment(), 12)

		_, err = s.Main.Exec(t.Context(), "INSERT INTO delayd_migrations (version_id, is_applied) VALUES (999, 1)")
		require.NoError(t, err)
		assert.ErrorContains(t, Migrate(t.Context(), database), "upgrade delayd")
	})
}
