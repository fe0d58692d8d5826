package rewind

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/clock"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/storetest"
	"github.com/delayd/delayd/internal/upkeep/bulk"
)

func TestWhatAClockLeftInTheFutureComesBack(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, url string) {
		t.Parallel()
		st, q := storetest.Open(t, url, "q")
		s, operations, ctx := table{st}, bulk.New(&intake.Intake{Store: st}, 0, nil), t.Context()
		_, err := operations.CreateOperation(ctx, operation.Operation{Queue: q.Num, ID: "op"})
		require.NoError(t, err)
		then := s.Now().Add(-time.Minute)
		jump := clock.Step{To: then.Add(time.Hour), By: time.Hour}
		require.NoError(t, s.RecordOutbox(ctx, catalog.Outbox{Name: "shop", ReadAt: jump.To, RelayedUntil: jump.To}))
		_, err = s.Main.Exec(ctx, "UPDATE delayd_queues SET hold_since = ?, hold_seen_at = ?, dead_told_at = ?, closing_until = ?, rate_free_us = ?",
			jump.To, jump.To, jump.To, jump.To, int64(jump.To)*1000)
		require.NoError(t, err)
		_, err = s.Main.Exec(ctx, "UPDATE delayd_operations SET created_at = ?, claimed_until = ?", jump.To, jump.To)
		require.NoError(t, err)

		require.NoError(t, s.RecordJump(ctx, jump))
		require.NoError(t, s.RecordJump(ctx, clock.Step{To: then, By: task.Day}))
		for range 2 { // as on two nodes
			undone, err := s.UndoneJump(ctx, 0)
			require.NoError(t, err)
			require.Equal(t, jump, undone)
			require.NoError(t, s.RewindMarks(ctx, undone))
		}
		require.NoError(t, s.ForgetJump(ctx, jump))
		undone, err := s.UndoneJump(ctx, time.Hour)
		require.NoError(t, err)
		assert.Zero(t, undone, "a step back that undoes no jump")

		hold, err := s.Hold(ctx, q.Num)
		require.NoError(t, err)
		assert.Zero(t, hold.Since)
		deaths, err := s.UntoldDeaths(ctx, q.Num)
		require.NoError(t, err)
		assert.Equal(t, then, deaths.Told)
		_, err = storetest.Schedule(ctx, s.Store, "q", []task.Spec{{ID: "a"}})
		assert.NoError(t, err, "the queue is open")
		op, err := operations.ClaimOperation(ctx, 0)
		require.NoError(t, err)
		assert.Equal(t, then, op.CreatedAt)

		_, reserved, err := s.ReserveStarts(ctx, q.Num, time.Second, time.Second)
		require.NoError(t, err)
		assert.True(t, reserved)
		require.NoError(t, s.RecordOutbox(ctx, catalog.Outbox{Name: "shop", ReadAt: then, RelayedUntil: then}))
		relayed, err := s.OutboxRelayedUntil(ctx, "shop", "")
		require.NoError(t, err)
		assert.Equal(t, then, relayed)
	})
}
