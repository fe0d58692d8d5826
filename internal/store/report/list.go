package report

import (
	"context"
	"math"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// scanWindow is how many rows one statement looks at when it filters in id order.
const scanWindow = 10_000

// List returns summaries of up to limit tasks that meet a filter, in id order after an id.
func (s Reader) List(ctx context.Context, num task.QueueNum, filter task.Filter, after string, limit int) (tasks []*task.Task, err error) {
	for place := (Place{ID: after}); len(tasks) < limit; {
		var found []Found
		found, place, err = s.SearchByID(ctx, []*queue.Queue{{Num: num}}, filter, place, limit-len(tasks))
		for _, f := range found {
			tasks = append(tasks, f.Task)
		}
		if err != nil || place.ID == "" {
			break
		}
	}
	return tasks, err
}

// Match looks at a bounded number of tasks in id order, after an id. It returns
// up to limit that meet a filter, and the id to go on after: "" at the end.
func (s Reader) Match(ctx context.Context, queue task.QueueNum, filter task.Filter, after string, limit int) (ids []string, next string, err error) {
	q, next, err := s.window(ctx, "id", queue, filter, after)
	if err != nil {
		return nil, "", err
	}
	ids, err = sqldb.Column[string](ctx, s.Reports, q.Add(" ORDER BY id LIMIT ?", limit).String(), q.Args...)
	if len(ids) == limit {
		next = ids[limit-1]
	}
	return ids, next, err
}

// gather is Match by way of the wake index. It looks at every task in the filter's states.
func (s Reader) gather(ctx context.Context, queue task.QueueNum, filter task.Filter, after string, limit int) (ids []string, next string, err error) {
	q := s.filtered(new(sqldb.Statement).Add("SELECT id FROM "+s.ByWake), queue, filter, after).Add(" ORDER BY id LIMIT ?", limit)
	ids, err = sqldb.Column[string](ctx, s.Reports, q.String(), q.Args...)
	if len(ids) == limit {
		next = ids[limit-1]
	}
	return ids, next, err
}

// fewIn reports whether the tasks in some states are few enough to be found without a walk through the queue, as the dead usually are.
func (s Reader) fewIn(ctx context.Context, queue task.QueueNum, states []task.State) (bool, error) {
	var stored []task.State
	for _, state := range states {
		stored = append(stored, task.StoredAs(state)...)
	}
	if len(stored) == 0 {
		return false, nil
	}
	n, err := s.count(ctx, []task.QueueNum{queue}, stored, task.Forever, scanWindow)
	return !n.Capped, err
}

// Count returns how many tasks meet a filter.
func (s Reader) Count(ctx context.Context, queue task.QueueNum, filter task.Filter) (int64, error) {
	total, err := s.CountWithin(ctx, queue, filter, math.MaxInt64)
	return total.N, err
}

// CountWithin is Count, which starts no further statement after a time.
func (s Reader) CountWithin(ctx context.Context, queue task.QueueNum, filter task.Filter, within time.Duration) (total Count, err error) {
	began := time.Now()
	few, err := s.fewIn(ctx, queue, filter.States)
	if err != nil {
		return total, err
	}
	if few {
		q := s.filtered(new(sqldb.Statement).Add("SELECT COUNT(*) FROM "+s.ByWake), queue, filter, "")
		_, err = s.Reports.Row(ctx, q.String(), q.Args, &total.N)
		return total, err
	}
	for after := ""; ; {
		q, next, err := s.window(ctx, "COUNT(*)", queue, filter, after)
		if err != nil {
			return total, err
		}
		var n int64
		if _, err := s.Reports.Row(ctx, q.String(), q.Args, &n); err != nil {
			return total, err
		}
		total, after = Count{N: total.N + n, Capped: next != ""}, next
		if next == "" || time.Since(began) > within {
			return total, nil
		}
	}
}

// CountBetween is Count for the ids after one, up to another.
func (s Reader) CountBetween(ctx context.Context, queue task.QueueNum, filter task.Filter, after, last string) (n int64, err error) {
	q := s.between(new(sqldb.Statement).Add("SELECT COUNT(*) FROM "+s.ByID), queue, filter, after, last)
	_, err = s.Reports.Row(ctx, q.String(), q.Args, &n)
	return n, err
}

// between is filtered, up to an id. It gives one bound at each end, since SQLite seeks by only one.
func (s Reader) between(q *sqldb.Statement, queue task.QueueNum, filter task.Filter, after, last string) *sqldb.Statement {
	after, filter.IDPrefix = max(after, justBefore(filter.IDPrefix)), ""
	return s.filtered(q, queue, filter, after).Add(" AND id <= ?", last)
}

// window returns a query over the next scanWindow rows, and the last of their ids: "" at the end.
func (s Reader) window(ctx context.Context, columns string, queue task.QueueNum, filter task.Filter, after string) (*sqldb.Statement, string, error) {
	var last string
	q := s.filtered(new(sqldb.Statement).Add("SELECT id FROM "+s.ByID), queue, task.Filter{IDPrefix: filter.IDPrefix}, after)
	if _, err := s.Reports.Row(ctx, q.Add(" ORDER BY id LIMIT 1 OFFSET ?", scanWindow-1).String(), q.Args, &last); err != nil {
		return nil, "", err
	}
	q = new(sqldb.Statement).Add("SELECT " + columns + " FROM " + s.ByID)
	if last == "" {
		return s.filtered(q, queue, filter, after), "", nil
	}
	return s.between(q, queue, filter, after, last), last, nil
}
