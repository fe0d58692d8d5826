package report

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// totalCap is where a count of Totals stops.
const totalCap = 1_000_000

// Totals describes the tasks of many queues together.
type Totals struct {
	Names                                       map[task.QueueNum]string // of the queues
	Scheduled, Running, Retrying, Dead, Overdue Count
	Chart
}

// Chart counts the tasks that fall due in the next hour.
type Chart struct {
	FirstMinute task.Millis
	PerMinute   [60]Minute
	ChartCapped bool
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
	now, most := s.Now(), s.capUnless(false, totalCap)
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
		if e.State.Waiting() && e.First < now.Add(time.Hour) && e.Last > now {
			soon = append(soon, e.Queue)
		}
	}
	for state, count := range map[task.State]*Count{task.Scheduled: &t.Scheduled, task.Retrying: &t.Retrying, task.Dead: &t.Dead} {
		if *count, err = s.count(ctx, having[state], task.StoredAs(state), task.Forever, most); err != nil {
			return t, err
		}
	}
	if t.Overdue, err = s.count(ctx, due, task.UnfinishedStates[:], now, most); err != nil {
		return t, err
	}
	t.Running.Capped, err = s.eachBucket(ctx, due, "CASE WHEN lease_until > 0 THEN state ELSE 0 END", 0, now, s.capUnless(false, runningWindow), t.addRunning)
	if err != nil {
		return t, err
	}
	t.Chart, err = s.chart(ctx, soon, now, s.capUnless(false, chartCap))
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

func (s Reader) chart(ctx context.Context, queues []task.QueueNum, now task.Millis, limit int64) (c Chart, err error) {
	c.FirstMinute = now - now%task.Millis(time.Minute.Milliseconds())
	c.ChartCapped, err = s.eachBucket(ctx, queues, "wake_at - wake_at % 60000", now+1, c.FirstMinute.Add(time.Hour)-1, limit, func(b bucket) {
		m := &c.PerMinute[task.Millis(b.key).Sub(c.FirstMinute)/time.Minute]
		if m.All += b.n; b.n > m.OfBusiest {
			m.Busiest, m.OfBusiest = b.queue, b.n
		}
	})
	return c, err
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

// bucket is those of a queue's tasks for which an expression has one value.
type bucket struct {
	queue  task.QueueNum
	key, n int64
}

// eachBucket groups the queues' unfinished tasks that wake between two times, by queue and by an expression.
// It reads at most limit tasks of each queue, so that a large one hides no other, and reports whether that cut any short.
func (s Reader) eachBucket(ctx context.Context, queues []task.QueueNum, keySQL string, from, until task.Millis, limit int64, each func(bucket)) (capped bool, err error) {
	for queues = distinct(queues); len(queues) > 0; {
		some := queues[:min(len(queues), sqldb.StatementRows)]
		query := "SELECT queue_num, bucket, COUNT(*) FROM (SELECT queue_num, " + keySQL + " AS bucket FROM " + s.ByWake +
			" WHERE queue_num IN (" + sqldb.ListOf(some) + ") AND " + sqldb.UnfinishedSQL + " AND wake_at BETWEEN ? AND ?" +
			firstOf(" ORDER BY queue_num, state, wake_at", limit) + " some_tasks GROUP BY 1, 2 ORDER BY 1, 2"
		buckets, err := sqldb.Rows(ctx, s.Reports, query, []any{from, until}, func(b *bucket) []any { return []any{&b.queue, &b.key, &b.n} })
		if err != nil {
			return false, err
		}
		var read int64
		for _, b := range buckets {
			read += b.n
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
