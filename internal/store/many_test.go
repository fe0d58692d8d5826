package store_test

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/queue/operation"
	. "github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv/storetest"
)

// The cases of the suite that read or change many rows, or a queue's own.

func (s suite) dueOrder() {
	s.add(0, numbered("now", 30)...)
	s.add(time.Hour, "b", "a")
	s.add(2*time.Hour, "too-late")
	s.end(task.Released, s.claim(time.Hour, "now3", "now20")...)
	s.end(task.Failed, s.claim(time.Hour, "now4")...)
	s.claim(time.Hour, "now0")

	var got []task.Hint
	for after := (task.Cursor{}); ; {
		page, err := s.Waiting(s.Context(), s.q.Num, after, s.Now().Add(90*time.Minute), 4)
		require.NoError(s, err)
		if got = append(got, page...); len(page) < 4 {
			break
		}
		after = page[3].Cursor()
	}
	require.Len(s, got, 31)
	for i := 1; i < len(got); i++ {
		require.True(s, got[i-1].Cursor().Before(got[i].Cursor()))
	}
	assert.Equal(s, []string{"now4", "a", "b"}, []string{got[28].ID, got[29].ID, got[30].ID})
	head, err := s.Heads(s.Context(), s.q.Num, 0, s.Now())
	require.NoError(s, err)
	assert.Equal(s, s.get("now0").NextAttemptAt, slices.Min(head[:]))
}

// oneOfEach leaves a task in every state, named for it.
func (s suite) oneOfEach() {
	s.add(30*time.Minute, "z-scheduled")
	s.add(0, "z-running", "z-retrying", "z-succeeded", "z-cancelled", "z-dead", "z_overdue")
	s.claim(time.Hour, "z-running")
	s.q.Retry.MinBackoff, s.q.Retry.MaxBackoff = 2*time.Hour, 2*time.Hour
	s.end(task.Failed, s.claim(time.Hour, "z-retrying")...)
	s.end(task.Accepted, s.claim(time.Hour, "z-succeeded")...)
	s.end(task.Refused, s.claim(time.Hour, "z-dead")...)
	s.change(cancel("z-cancelled"))
}

func (s suite) filters() {
	// More than a window of them, so that every path is taken.
	s.add(time.Hour, numbered("", 102)...)
	for _, prefix := range numbered("m", 102) {
		var finished []Change
		for _, id := range numbered(prefix+".", 102) {
			finished = append(finished, Change{ID: id, Missing: func(queue task.QueueNum, _ task.Cause) task.Task {
				return task.Task{Queue: queue, ID: id, State: 4, FinishedAt: 1, DueAt: 1, CreatedAt: 1, Key: "k"}
			}})
		}
		s.change(finished...)
	}
	s.oneOfEach()
	var all []*task.Task
	for after := ""; len(all)%sqldb.StatementRows == 0; after = all[len(all)-1].ID {
		page, err := s.reports().List(s.Context(), s.q.Num, task.Filter{}, after, sqldb.StatementRows)
		require.NoError(s, err)
		require.NotEmpty(s, page)
		all = append(all, page...)
	}
	require.Len(s, all, 102+102*102+7)

	filters := []task.Filter{
		{IDPrefix: "z-"}, {IDPrefix: "z_"}, {IDPrefix: "Z"}, {IDPrefix: "m"}, {IDPrefix: "1"}, {LastError: "error of z-dead"},
		{DueFrom: s.Now().Add(time.Minute), DueBefore: s.Now().Add(45 * time.Minute)}, {CreatedBy: 1}, {States: operation.BulkCancel.States(), IDPrefix: "z"},
	}
	for state := task.Scheduled; state <= task.Dead; state++ {
		filters = append(filters, task.Filter{States: []task.State{state}})
	}
	for _, filter := range filters {
		want := slices.DeleteFunc(slices.Clone(all), func(t *task.Task) bool { return !filter.Matches(t) })
		count, err := s.reports().Count(s.Context(), s.q.Num, filter)
		require.NoError(s, err)
		assert.EqualValues(s, len(want), count, "%+v", filter)
		got, err := s.reports().List(s.Context(), s.q.Num, filter, "", 200)
		require.NoError(s, err)
		assert.ElementsMatch(s, want[:min(len(want), 200)], got, "%+v", filter)
	}
}

func (s suite) stats() {
	s.oneOfEach()
	stats, err := s.reports().Stats(s.Context(), s.q.Num, false)
	require.NoError(s, err)
	one := report.Count{N: 1}
	assert.Equal(s, map[task.State]report.Count{
		task.Scheduled: {N: 2}, task.Running: one, task.Retrying: one, task.Succeeded: one, task.Cancelled: one, task.Dead: one,
	}, stats.States)
	assert.Equal(s, one, stats.Overdue)
	assert.Positive(s, stats.OldestOverdue)
	var chart [60]report.Minute
	chart[s.get("z-scheduled").DueAt.Sub(stats.FirstMinute)/time.Minute] = report.Minute{All: 1, OfBusiest: 1, Busiest: s.q.Num}
	assert.Equal(s, chart, stats.PerMinute)

	groups, capped, err := s.reports().DeadGroups(s.Context(), s.q.Num)
	require.NoError(s, err)
	assert.False(s, capped)
	assert.Equal(s, []report.DeadGroup{{LastError: "error of z-dead", ExampleID: "z-dead", Count: 1, Latest: s.get("z-dead").FinishedAt}}, groups)
}

func (s suite) retention() {
	s.oneOfEach()
	oldKey := s.get("z-succeeded").Key
	s.waitUntil(s.get("z-cancelled").FinishedAt + 2)
	for _, c := range []struct {
		retention time.Duration
		left      int64
	}{{time.Hour, 7}, {time.Millisecond, 5}} {
		for _, state := range []task.State{task.Succeeded, task.Cancelled} {
			_, _, err := s.deleter().DeleteFinished(s.Context(), s.q.Num, state, c.retention, task.Cursor{})
			require.NoError(s, err)
		}
		left, err := s.reports().Count(s.Context(), s.q.Num, task.Filter{})
		require.NoError(s, err)
		assert.Equal(s, c.left, left)
	}
	s.add(0, "z-succeeded")
	assert.NotEqual(s, oldKey, s.get("z-succeeded").Key)
}

func (s suite) deletion() {
	s.add(time.Hour, "a")
	assert.Equal(s, task.QueueNotEmpty, task.ReasonOf(s.other.DeleteQueue(s.Context(), s.q.Name, false)))
	require.NoError(s, s.other.DeleteQueue(s.Context(), s.q.Name, true))
	_, err := storetest.Schedule(s.Context(), s.Store, s.q.Name, []task.Spec{{ID: "b"}})
	assert.Equal(s, task.QueueNotFound, task.ReasonOf(err))

	assert.Greater(s, s.put(s.q.Name).Num, s.q.Num)
	results, err := storetest.Schedule(s.Context(), s.other, s.q.Name, []task.Spec{{ID: "a"}})
	require.NoError(s, err)
	assert.True(s, results[0].Wrote())
	for more := true; more; {
		more, err = s.deleter().Purge(s.Context())
		require.NoError(s, err)
	}
	left, err := s.reports().Count(s.Context(), s.q.Num, task.Filter{})
	require.NoError(s, err)
	assert.Zero(s, left)
	assert.Equal(s, results[0].After.Key, s.get("a").Key)
}

func (s suite) reservations() {
	hours := make([]int, 8)
	var nodes sync.WaitGroup
	for i := range hours {
		nodes.Go(func() {
			in, _, err := []*Store{s.Store, s.other}[i%2].ReserveStarts(s.Context(), s.q.Num, time.Hour, task.Day)
			assert.NoError(s, err)
			hours[i] = int(in.Round(time.Hour).Hours())
		})
	}
	nodes.Wait()
	assert.ElementsMatch(s, []int{0, 1, 2, 3, 4, 5, 6, 7}, hours)
	for range 2 {
		in, reserved, err := s.ReserveStarts(s.Context(), s.q.Num, time.Hour, 7*time.Hour)
		require.NoError(s, err)
		assert.False(s, reserved, "it is too far off")
		assert.Equal(s, 8*time.Hour, in.Round(time.Hour))
	}
}

func (s suite) operations() {
	_, err := bulkOf(s.Store).CreateOperation(s.Context(), operation.Operation{Queue: s.q.Num, ID: "op", Bulk: operation.Bulk{Action: operation.BulkRun}})
	require.NoError(s, err)
	older, err := bulkOf(s.Store).ClaimOperation(s.Context(), s.Now().Add(time.Hour))
	require.NoError(s, err)
	assert.Nil(s, older)
	mine, err := bulkOf(s.Store).ClaimOperation(s.Context(), 0)
	require.NoError(s, err)
	theirs, err := bulkOf(s.other).ClaimOperation(s.Context(), 0)
	require.NoError(s, err)
	assert.Nil(s, theirs)

	stale := *mine
	mine.After, mine.Changed = "m", 5
	require.NoError(s, bulkOf(s.other).StopOperation(s.Context(), s.q.Num, "op"))
	for _, op := range []*operation.Operation{mine, &stale} {
		held, err := bulkOf(s.Store).SaveOperation(s.Context(), op, false)
		require.NoError(s, err)
		assert.False(s, held)
	}
	stored, err := bulkOf(s.Store).Operation(s.Context(), s.q.Num, "op")
	require.NoError(s, err)
	assert.True(s, stored.Stopped)
	assert.EqualValues(s, 5, stored.Changed)

	resumed, err := bulkOf(s.Store).ResumeOperation(s.Context(), operation.Operation{Queue: s.q.Num, ID: "op", Actor: "second"})
	require.NoError(s, err)
	assert.Equal(s, "false 0 m second", fmt.Sprint(resumed.Stopped, " ", int64(resumed.FinishedAt), " ", resumed.After, " ", resumed.Actor))
}

func (s suite) queuesHaving() {
	found := func(kind report.Having) bool {
		queues, _, err := s.reports().FindQueues(s.Context(), report.QueueFilter{Having: kind}, "", 1000)
		require.NoError(s, err)
		return slices.ContainsFunc(queues, func(q *queue.Queue) bool { return q.Num == s.q.Num })
	}
	kinds := func() []bool {
		return []bool{found(report.HavingOverdue), found(report.HavingDueSoon), found(report.HavingRetrying), found(report.HavingDead)}
	}
	s.add(2*time.Hour, "far")
	assert.Equal(s, []bool{false, false, false, false}, kinds())
	s.add(0, "due")
	require.Eventually(s, func() bool { return found(report.HavingOverdue) }, time.Minute, 10*time.Millisecond)
	require.Len(s, s.claim(time.Hour, "due"), 1)
	assert.Equal(s, []bool{false, true, false, false}, kinds(), "a running task is not overdue")

	with, err := s.reports().WithTasks(s.Context(), []*queue.Queue{s.put(s.q.Name + "-empty"), s.q})
	require.NoError(s, err)
	assert.Equal(s, []*queue.Queue{s.q}, with)
}
