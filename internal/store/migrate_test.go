package store

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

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
		tap.Before(func(statement string) bool {
			// To stop at a read leaves what the next write would find. Without its unlock, a start only waits for the lock to lapse.
			verb := strings.Fields(statement)[0]
			if verb == "SELECT" || verb == "SET" || verb == "UPDATE" && strings.Contains(statement, "delayd_migration_lock") || writes.Add(1) != stopAt {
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
