package report

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// totalCap is where each count of Totals stops.
const totalCap = 1_000_000

// Totals describes the tasks of many queues together.
type Totals struct {
	Names                                       map[task.QueueNum]string // of the queues
	Scheduled, Running, Retrying, Dead, Overdue Count
	FirstMinute                                 task.Millis
	PerMinute                                   [60]Minute
	ChartCapped                                 bool
}

// Minute counts the tasks that fall due in one minute, and those of the queue that has the most of them.
type Minute struct {
	All, OfBusiest int64
	Busiest        task.QueueNum
}

// Totals sums up the queues whose names start with one of some prefixes, or all for nil.
// A statement covers a thousand queues, and leaves out those that have no task of its kind.
func (s Reader) Totals(ctx context.Context, prefixes []string) (t Totals, err error) {
	if t.Names, err = s.allNames(ctx, prefixes); err != nil {
		return t, err
	}
	now := s.Now()
	t.FirstMinute = now - now%task.Millis(time.Minute.Milliseconds())
	end := t.FirstMinute.Add(time.Hour)
	having := map[task.State][]task.QueueNum{}
	var due, soon []task.QueueNum
	edges, err := s.Edges(ctx, s.Reports, slices.Sorted(maps.Keys(t.Names)))
	if err != nil {
		return t, err
	}
	for _, e := range edges {
		e.State = task.ShownState(e.State)
		having[e.State] = append(having[e.State], e.Queue)
		if e.State.Waiting() && e.First <= now {
			due = append(due, e.Queue)
		}
		if e.State.Waiting() && e.First < end && e.Last > now {
			soon = append(soon, e.Queue)
		}
	}
	for state, count := range map[task.State]*Count{task.Scheduled: &t.Scheduled, task.Retrying: &t.Retrying, task.Dead: &t.Dead} {
		if *count, err = s.sum(ctx, having[state], task.StoredAs(state), task.Forever); err != nil {
			return t, err
		}
	}
	if t.Overdue, err = s.sum(ctx, due, task.UnfinishedStates[:], now); err != nil {
		return t, err
	}
	t.Running.Capped, err = s.eachBucket(ctx, due, "CASE WHEN lease_until > 0 THEN state ELSE 0 END", 0, now, runningWindow, t.addRunning)
	if err != nil {
		return t, err
	}
	t.ChartCapped, err = s.eachBucket(ctx, soon, "wake_at - wake_at % 60000", now+1, end-1, chartCap, t.addMinute)
	return t, err
}

// addRunning takes running tasks out of the counts that their stored state has put them in.
func (t *Totals) addRunning(b bucket) {
	waiting := &t.Retrying
	switch task.State(b.key) {
	case 0:
		return
	case task.Scheduled:
		waiting = &t.Scheduled
	default:
	}
	t.Running.N += b.n
	waiting.N, t.Overdue.N = max(waiting.N-b.n, 0), max(t.Overdue.N-b.n, 0)
}

func (t *Totals) addMinute(b bucket) {
	m := &t.PerMinute[task.Millis(b.key).Sub(t.FirstMinute)/time.Minute]
	if m.All += b.n; b.n > m.OfBusiest {
		m.Busiest, m.OfBusiest = b.queue, b.n
	}
}

func (s Reader) allNames(ctx context.Context, prefixes []string) (map[task.QueueNum]string, error) {
	all := map[task.QueueNum]string{}
	for after := ""; ; {
		nums, names, err := s.queuesNamed(ctx, QueueFilter{Prefixes: prefixes}, after, sqldb.StatementRows)
		maps.Copy(all, names)
		if err != nil || len(nums) < sqldb.StatementRows {
			return all, err
		}
		after = names[nums[len(nums)-1]]
	}
}

func distinct(queues []task.QueueNum) []task.QueueNum {
	return slices.Compact(slices.Sorted(slices.Values(queues)))
}

// sum counts the queues' tasks that are in some stored states and wake by a time. It reads only the wake index.
func (s Reader) sum(ctx context.Context, queues []task.QueueNum, states []task.State, until task.Millis) (total Count, err error) {
	for some := range slices.Chunk(distinct(queues), sqldb.StatementRows) {
		q := new(sqldb.Statement).Add("SELECT COUNT(*) FROM (SELECT 1 FROM " + s.ByWake + " WHERE queue_num IN (" + sqldb.ListOf(some) + ") AND state IN (0")
		for _, state := range states {
			q.Add(", ?", state)
		}
		limit := s.capUnless(false, totalCap-total.N)
		var n int64
		if _, err := s.Reports.Row(ctx, q.Add(") AND wake_at <= ?"+firstOf("", limit)+" some_tasks", until).String(), q.Args, &n); err != nil {
			return total, err
		}
		total = Count{total.N + n, total.Capped || n == limit}
	}
	return total, nil
}

// bucket is those of a queue's tasks for which an expression has one value.
type bucket struct {
	queue  task.QueueNum
	key, n int64
}

// eachBucket groups the queues' unfinished tasks that wake between two times, by queue and by an expression.
// It reads at most limit tasks of each queue, so that a large one hides no other, and reports whether that cut any short.
func (s Reader) eachBucket(ctx context.Context, queues []task.QueueNum, keySQL string, from, until task.Millis, limit int64, each func(bucket)) (capped bool, err error) {
	limit = s.capUnless(false, limit)
	for queues = distinct(queues); len(queues) > 0; {
		some := queues[:min(len(queues), sqldb.StatementRows)]
		query := "SELECT queue_num, bucket, COUNT(*) FROM (SELECT queue_num, " + keySQL + " AS bucket FROM " + s.ByWake +
			" WHERE queue_num IN (" + sqldb.ListOf(some) + ") AND " + sqldb.UnfinishedSQL + " AND wake_at BETWEEN ? AND ?" +
			firstOf(" ORDER BY queue_num, state, wake_at", limit) + " some_tasks GROUP BY 1, 2 ORDER BY 1, 2"
		var buckets []bucket
		var read int64
		err := s.Reports.Query(ctx, query, []any{from, until}, func(rows *sql.Rows) error {
			var b bucket
			err := rows.Scan(&b.queue, &b.key, &b.n)
			buckets, read = append(buckets, b), read+b.n
			return err
		})
		if err != nil {
			return false, err
		}
		done := len(some)
		if read == limit { // the last queue was cut short, and starts the next statement unless it had this one to itself
			last := buckets[len(buckets)-1].queue
			done = slices.Index(some, last)
			if buckets[0].queue == last {
				done, capped = done+1, true
			} else {
				buckets = slices.DeleteFunc(buckets, func(b bucket) bool { return b.queue == last })
			}
		}
		for _, b := range buckets {
			each(b)
		}
		queues = queues[done:]
	}
	return capped, nil
}
