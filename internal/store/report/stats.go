package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// The caps keep stats quick in a queue of any size.
const (
	countCap = 100_000
	chartCap = 200_000
	// Running tasks are looked for among this many of the longest due, since that is where they are.
	runningWindow = 20_000
)

// Count is a number of tasks. If Capped, there are at least that many.
type Count struct {
	N      int64
	Capped bool
}

// Backlog is what is waiting in a queue, or needs a person.
type Backlog struct {
	Overdue, Running, Dead Count
	OldestOverdue          time.Duration
	Hold                   catalog.Hold

	running map[task.State]int64 // by the state that the row has kept
}

// Stats describes a queue's tasks.
type Stats struct {
	Backlog
	Chart
	States map[task.State]Count
}

// Backlog is the part of Stats that is cheap enough for every scrape of the metrics.
func (s Reader) Backlog(ctx context.Context, queue task.QueueNum, exact bool) (b Backlog, err error) {
	now, limit, window := s.Now(), s.capUnless(exact, countCap), s.capUnless(exact, runningWindow)
	b.running = map[task.State]int64{}
	for _, state := range task.UnfinishedStates {
		due, err := s.countState(ctx, queue, state, now, limit)
		if err != nil {
			return b, err
		}
		if due.N == 0 {
			continue
		}
		var running int64
		var oldest task.Millis
		_, err = s.Reports.Row(ctx, "SELECT COUNT(CASE WHEN lease_until > 0 THEN 1 END), COALESCE(MIN(CASE WHEN lease_until = 0 THEN wake_at END), ?) "+
			"FROM (SELECT wake_at, lease_until FROM "+s.ByWake+" WHERE queue_num = ? AND state = ? AND wake_at <= ?"+firstOf(" ORDER BY wake_at, id", window)+" due",
			[]any{now, queue, state, now}, &running, &oldest)
		if err != nil {
			return b, err
		}
		b.running[state], b.OldestOverdue = running, max(b.OldestOverdue, now.Sub(oldest))
		b.Running = Count{b.Running.N + running, b.Running.Capped || due.N > window || due.Capped}
		b.Overdue = Count{b.Overdue.N + max(due.N-running, 0), b.Overdue.Capped || due.Capped}
	}
	if b.Dead, err = s.countState(ctx, queue, task.Dead, task.Forever, limit); err != nil {
		return b, err
	}
	b.Hold, err = s.Hold(ctx, queue)
	return b, err
}

// Stats counts a queue's tasks, each figure in a statement of its own.
func (s Reader) Stats(ctx context.Context, queue task.QueueNum, exact bool) (stats Stats, err error) {
	if stats.Backlog, err = s.Backlog(ctx, queue, exact); err != nil {
		return stats, err
	}
	limit := s.capUnless(exact, countCap)
	stats.States = map[task.State]Count{task.Running: stats.Running, task.Dead: stats.Dead}
	for _, state := range []task.State{task.Scheduled, task.Retrying, task.Parked, task.Succeeded, task.Cancelled} {
		n, err := s.countState(ctx, queue, state, task.Forever, limit)
		if err != nil {
			return stats, err
		}
		sum := stats.States[task.ShownState(state)]
		stats.States[task.ShownState(state)] = Count{sum.N + max(n.N-stats.running[state], 0), sum.Capped || n.Capped}
	}
	stats.Chart, err = s.chart(ctx, []task.QueueNum{queue}, s.Now(), s.capUnless(exact, chartCap))
	return stats, err
}

// count counts the queues' tasks that are in some stored states and wake by a time. It reads only the wake index, and stops at limit.
func (s Reader) count(ctx context.Context, queues []task.QueueNum, states []task.State, until task.Millis, limit int64) (total Count, err error) {
	for some := range slices.Chunk(distinct(queues), sqldb.StatementRows) {
		var n int64
		query := "SELECT COUNT(*) FROM (SELECT 1 FROM " + s.ByWake + " WHERE queue_num IN (" + sqldb.ListOf(some) + ") AND state IN (" + sqldb.ListOf(states) + ") AND wake_at <= ?"
		if _, err := s.Reports.Row(ctx, query+firstOf("", limit-total.N)+" some_tasks", []any{until}, &n); err != nil || total.N+n == limit {
			return Count{total.N + n, true}, err
		}
		total.N += n
	}
	return total, nil
}

// countState is count for one queue and state.
func (s Reader) countState(ctx context.Context, queue task.QueueNum, state task.State, until task.Millis, limit int64) (Count, error) {
	return s.count(ctx, []task.QueueNum{queue}, []task.State{state}, until, limit)
}

func (s Reader) capUnless(exact bool, limit int64) int64 {
	if exact {
		return sqldb.Unlimited
	}
	return min(limit, s.MostRows)
}

// firstOf ends a derived table. With no limit it has no order either, so that each shard can do its own counting.
func firstOf(order string, limit int64) string {
	if limit == sqldb.Unlimited {
		return ")"
	}
	return fmt.Sprintf("%s LIMIT %d)", order, limit)
}
