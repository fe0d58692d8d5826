package catalog

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

func TestANodeWakesOnlyTheQueuesThatNeedIt(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, url string) {
		t.Parallel()
		ctx := t.Context()
		database, err := dburl.Parse(url)
		require.NoError(t, err)
		require.NoError(t, sqldb.Migrate(ctx, database))
		db, err := sqldb.Open(ctx, database, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		defer db.Close()
		writer, node := New(db), New(db)
		var nums []task.QueueNum
		for i := range sleepless + roundSize + 4 {
			q, err := writer.PutQueue(ctx, fmt.Sprint("q", i), func(*queue.Settings) (queue.Settings, error) { return queue.Settings{}.WithDefaults(), nil })
			require.NoError(t, err)
			nums = append(nums, q.Num)
		}
		exec := func(query string, args ...any) {
			_, err := db.Main.Exec(ctx, query, args...)
			require.NoError(t, err)
		}
		schedule := func(queue int, in time.Duration) {
			exec("INSERT INTO "+db.Tasks+" (queue_num, id, state, wake_at, token, due_at, created_at, task_key) VALUES (?, 't', ?, ?, 1, 0, 0, '')",
				nums[queue], task.Scheduled, db.Now().Add(in))
		}
		// await waits until the node's entry for a queue, or the zero Entry, meets a condition. Without rounds, only the scan can wake a queue.
		await := func(queue int, rounds bool, met func(Entry) bool) {
			t.Helper()
			require.EventuallyWithT(t, func(t *assert.CollectT) {
				if !rounds {
					node.roster.round = lastNum - 1
				}
				entries, err := node.Roster(ctx)
				require.NoError(t, err)
				entries = append(slices.DeleteFunc(entries, func(e Entry) bool { return e.Num != nums[queue] }), Entry{})
				assert.True(t, met(entries[0]), "%+v", entries[0])
			}, time.Minute, 50*time.Millisecond)
		}
		awake := func(e Entry) bool { return !e.Asleep }
		require.Eventually(t, func() bool {
			_, err := node.Roster(ctx)
			return err == nil && node.roster.scannedAt != 0 &&
				!slices.ContainsFunc(nums[sleepless:], func(num task.QueueNum) bool { return node.roster.queues[num].outlook == nil })
		}, time.Minute, 50*time.Millisecond)
		schedule(10, 0)
		await(10, false, awake)
		schedule(11, time.Hour)
		crowd := new(sqldb.Statement).Add("INSERT INTO " + db.Tasks + " (queue_num, id, state, wake_at, token, due_at, created_at, task_key) VALUES ")
		for i := range sqldb.StatementRows { // they fill one read of the scan
			crowd.Add("(?, ?, ?, ?, 1, 0, 0, ''), ", nums[13], fmt.Sprint(i), task.Scheduled, db.Now())
		}
		crowd.Add("(?, 't', ?, ?, 1, 0, 0, '')", nums[111], task.Scheduled, db.Now().Add(2*time.Second))
		exec(crowd.String(), crowd.Args...)
		await(111, false, awake)
		schedule(12, -time.Hour) // as after a commit that stalled
		await(12, true, awake)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			got, err := node.AwakeQueues(ctx)
			require.NoError(c, err)
			assert.Equal(c, slices.Concat(nums[:sleepless], []task.QueueNum{nums[10], nums[12], nums[13], nums[111]}), got)
		}, time.Minute, 50*time.Millisecond)

		exec("UPDATE "+db.Tasks+" SET state = ?, wake_at = 1 WHERE queue_num = ?", task.Dead, nums[10])
		exec("UPDATE "+db.Tasks+" SET state = ?, wake_at = 1 WHERE queue_num = ?", task.Succeeded, nums[12])
		await(10, true, func(e Entry) bool { return e.Asleep && e.HasDead && e.HasUntoldDeaths && !e.HasOutlived })
		await(12, true, func(e Entry) bool { return e.Asleep && !e.HasDead && e.HasOutlived })

		_, err = writer.SetPaused(ctx, "q20", true)
		require.NoError(t, err)
		require.NoError(t, writer.DeleteQueue(ctx, "q21", true))
		active, err := node.ActiveQueues(ctx)
		require.NoError(t, err)
		assert.Equal(t, slices.Concat(nums[:20], nums[22:]), active, "a change shows in the very next read")

		exec("DELETE FROM delayd_queues WHERE name = 'q22'")
		await(22, true, func(e Entry) bool { return e.Queue == nil })
	})
}

func TestAReadOfTheRosterUndoesNoneThatOverlappedIt(t *testing.T) {
	r, all := roster{queues: map[task.QueueNum]*listed{}, reads: 3}, nums{0, lastNum}
	row := func(name string, updatedAt task.Millis) []queueRow {
		return []queueRow{{Queue: queue.Queue{Num: 1, Name: name, UpdatedAt: updatedAt}}}
	}
	// The first to begin is the last to reach the store, and the first to be answered.
	r.take(row("orders", 1), 1, all, 0)
	r.take(nil, 2, all, 0)
	assert.Len(t, r.queues, 1)
	r.take(row("", 2), 3, all, 0)
	r.take(row("orders", 1), 2, all, 0)
	assert.Nil(t, r.queues[1].queue)
	r.reads++
	r.take(nil, 4, all, 0)
	assert.Empty(t, r.queues)
}
