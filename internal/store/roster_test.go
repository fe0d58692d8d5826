package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

// awaitRoster waits until the other node's entry for a queue, or the zero Entry, meets a condition.
// Without rounds, only a stamp can tell that node of a write.
func (s suite) awaitRoster(name string, rounds bool, met func(Entry) bool) {
	s.Helper()
	require.EventuallyWithT(s, func(t *assert.CollectT) {
		if !rounds {
			s.other.roster.round = lastNum - 1
		}
		entries, err := s.other.Roster(s.Context())
		require.NoError(t, err)
		entries = append(slices.DeleteFunc(entries, func(e Entry) bool { return e.Name != name }), Entry{})
		assert.True(t, met(entries[0]), "%+v", entries[0])
	}, time.Minute, 50*time.Millisecond)
}

func TestAnotherNodeWakesOnlyTheQueuesThatNeedIt(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, url string) {
		t.Parallel()
		s := suite{T: t, Store: open(t, url), other: open(t, url)}
		var nums []task.QueueNum
		for i := range sleepless + roundSize + 4 {
			nums = append(nums, s.put(fmt.Sprint("q", i)).Num)
		}
		schedule := func(name string, delay time.Duration) {
			_, err := s.Schedule(t.Context(), name, []task.Spec{{ID: "t", When: task.When{Delay: delay}}})
			require.NoError(t, err)
		}
		awake := func(e Entry) bool { return !e.Asleep }
		require.Eventually(t, func() bool {
			_, err := s.other.Roster(t.Context())
			return err == nil && !slices.ContainsFunc(nums[sleepless:], func(num task.QueueNum) bool { return s.other.roster.queues[num].outlook == nil })
		}, time.Minute, 50*time.Millisecond)
		schedule("q10", 0)
		s.awaitRoster("q10", false, awake)
		schedule("q11", time.Hour)
		schedule("q111", 2*time.Second)
		s.awaitRoster("q111", false, awake)

		// A node of the version before makes no stamp.
		s.stampedAt.Store(nums[12], s.Now())
		schedule("q12", 0)
		s.awaitRoster("q12", true, awake)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			got, err := s.other.AwakeQueues(t.Context())
			require.NoError(c, err)
			assert.Equal(c, slices.Concat(nums[:sleepless], []task.QueueNum{nums[10], nums[12], nums[111]}), got)
		}, time.Minute, 50*time.Millisecond)

		_, err := s.main.exec(t.Context(), "UPDATE delayd_tasks SET state = ?, wake_at = 1 WHERE queue_num = ?", task.Dead, nums[10])
		require.NoError(t, err)
		_, err = s.main.exec(t.Context(), "UPDATE delayd_tasks SET state = ?, wake_at = 1 WHERE queue_num = ?", task.Succeeded, nums[12])
		require.NoError(t, err)
		s.awaitRoster("q10", true, func(e Entry) bool { return e.Asleep && e.HasDead && e.HasUntoldDeaths && !e.HasOutlived })
		s.awaitRoster("q12", true, func(e Entry) bool { return e.Asleep && !e.HasDead && e.HasOutlived })

		_, err = s.SetPaused(t.Context(), "q20", true)
		require.NoError(t, err)
		require.NoError(t, s.DeleteQueue(t.Context(), "q21", true))
		active, err := s.other.ActiveQueues(t.Context())
		require.NoError(t, err)
		assert.Equal(t, slices.Concat(nums[:20], nums[22:]), active, "a change shows in the very next read")

		_, err = s.main.exec(t.Context(), "DELETE FROM delayd_queues WHERE name = 'q22'")
		require.NoError(t, err)
		s.awaitRoster("q22", true, func(e Entry) bool { return e.Queue == nil })
	})
}

func (s suite) queuesHaving() {
	found := func(kind Having) bool {
		queues, _, err := s.FindQueues(s.Context(), QueueFilter{Having: kind}, "", 1000)
		require.NoError(s, err)
		return slices.ContainsFunc(queues, func(q *queue.Queue) bool { return q.Num == s.q.Num })
	}
	kinds := func() []bool {
		return []bool{found(HavingOverdue), found(HavingDueSoon), found(HavingRetrying), found(HavingDead)}
	}
	s.add(2*time.Hour, "far")
	assert.Equal(s, []bool{false, false, false, false}, kinds())
	s.add(0, "due")
	require.Eventually(s, func() bool { return found(HavingOverdue) }, time.Minute, 10*time.Millisecond)
	require.Len(s, s.claim(time.Hour, "due"), 1)
	assert.Equal(s, []bool{false, true, false, false}, kinds(), "a running task is not overdue")

	with, err := s.WithTasks(s.Context(), []*queue.Queue{s.put(s.q.Name + "-empty"), s.q})
	require.NoError(s, err)
	assert.Equal(s, []*queue.Queue{s.q}, with)
}

func TestAReadOfTheRosterUndoesNoneThatOverlappedIt(t *testing.T) {
	r := roster{queues: map[task.QueueNum]*listed{}, reads: 3}
	row := func(name string, updatedAt task.Millis) []*queueRow {
		return []*queueRow{{Queue: queue.Queue{Num: 1, Name: name, UpdatedAt: updatedAt}}}
	}
	// The first to begin is the last to reach the store, and the first to be answered.
	r.take(row("orders", 1), 1, nums{}, 0)
	assert.Empty(t, r.take(nil, 2, nums{}, 0))
	r.take(row("", 2), 3, nums{}, 0)
	r.take(row("orders", 1), 2, nums{}, 0)
	assert.Nil(t, r.queues[1].queue)
	r.reads++
	assert.Equal(t, []task.QueueNum{1}, r.take(nil, 4, nums{}, 0))
}
