package report

import (
	"context"
	"database/sql"
	"fmt"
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
	States      map[task.State]Count
	FirstMinute task.Millis
	PerMinute   [60]int64
	ChartCapped bool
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
		if due == 0 {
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
		b.Running = Count{b.Running.N + running, b.Running.Capped || due > window || due == limit}
		b.Overdue = Count{b.Overdue.N + max(due-running, 0), b.Overdue.Capped || due == limit}
	}
	if b.Dead.N, err = s.countState(ctx, queue, task.Dead, task.Forever, limit); err != nil {
		return b, err
	}
	b.Dead.Capped = b.Dead.N == limit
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
		stats.States[task.ShownState(state)] = Count{sum.N + max(n-stats.running[state], 0), sum.Capped || n == limit}
	}
	return stats, s.chart(ctx, queue, s.capUnless(exact, chartCap), &stats)
}

func (s Reader) chart(ctx context.Context, queue task.QueueNum, limit int64, stats *Stats) error {
	const minute = 60_000
	now := s.Now()
	stats.FirstMinute = now - now%minute
	query := "SELECT wake_at - wake_at % ?, COUNT(*) FROM (SELECT wake_at FROM " + s.ByWake +
		" WHERE queue_num = ? AND state = ? AND wake_at > ? AND wake_at < ?" + firstOf(" ORDER BY wake_at", limit) + " soon GROUP BY 1"
	for _, state := range task.UnfinishedStates {
		var total int64
		args := []any{minute, queue, state, now, stats.FirstMinute.Add(time.Hour)}
		err := s.Reports.Query(ctx, query, args, func(rows *sql.Rows) error {
			var start task.Millis
			var n int64
			if err := rows.Scan(&start, &n); err != nil {
				return err
			}
			stats.PerMinute[(start-stats.FirstMinute)/minute] += n
			total += n
			return nil
		})
		if err != nil {
			return err
		}
		stats.ChartCapped = stats.ChartCapped || total == limit
	}
	return nil
}

// countState reads only the wake index, and stops at limit.
func (s Reader) countState(ctx context.Context, queue task.QueueNum, state task.State, until task.Millis, limit int64) (n int64, err error) {
	_, err = s.Reports.Row(ctx, "SELECT COUNT(*) FROM (SELECT 1 FROM "+s.ByWake+" WHERE queue_num = ? AND state = ? AND wake_at <= ?"+firstOf("", limit)+" some_tasks",
		[]any{queue, state, until}, &n)
	return n, err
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
