package store

import (
	"context"
	"database/sql"

	"github.com/delayd/delayd/internal/task"
)

// scanWindow is how many rows one statement looks at when it filters in id order.
const scanWindow = 10_000

// List returns summaries of up to limit tasks that meet a filter, in id order after an id.
func (s *Store) List(ctx context.Context, queue task.QueueNum, filter task.Filter, after string, limit int) ([]*task.Task, error) {
	// A common state fills the page from the next few rows. A rare one is
	// quicker to gather from the wake index and sort.
	ids, next, err := s.Match(ctx, queue, filter, after, limit)
	for err == nil && len(ids) < limit && next != "" {
		var more []string
		if len(filter.States) == 0 {
			more, next, err = s.Match(ctx, queue, filter, next, limit-len(ids))
		} else {
			q := s.filtered(new(statement).add("SELECT id FROM "+s.byWake), queue, filter, next).add(" ORDER BY id LIMIT ?", limit-len(ids))
			more, err = column[string](ctx, s.reports, q.String(), q.args...)
			next = ""
		}
		ids = append(ids, more...)
	}
	if err != nil {
		return nil, err
	}
	found, err := s.read(ctx, queue, ids, asSummary)
	var tasks []*task.Task
	for _, id := range ids {
		if t := found[id]; t != nil {
			tasks = append(tasks, t)
		}
	}
	if err == nil && len(ids) == limit && len(tasks) < limit {
		// Retention came between the two reads, and a short page would look like the last.
		rest, err := s.List(ctx, queue, filter, ids[limit-1], limit-len(tasks))
		return append(tasks, rest...), err
	}
	return tasks, err
}

// Match looks at a bounded number of tasks in id order, after an id. It returns
// up to limit that meet a filter, and the id to go on after: "" at the end.
func (s *Store) Match(ctx context.Context, queue task.QueueNum, filter task.Filter, after string, limit int) (ids []string, next string, err error) {
	q, next, err := s.window(ctx, "id", queue, filter, after)
	if err != nil {
		return nil, "", err
	}
	ids, err = column[string](ctx, s.reports, q.add(" ORDER BY id LIMIT ?", limit).String(), q.args...)
	if len(ids) == limit {
		next = ids[limit-1]
	}
	return ids, next, err
}

// Count returns how many tasks meet a filter.
func (s *Store) Count(ctx context.Context, queue task.QueueNum, filter task.Filter) (total int64, err error) {
	if len(filter.States) > 0 {
		// A few tasks in a large queue, as the dead ones usually are, need no walk through it.
		var candidates int64
		q := new(statement).add("SELECT COUNT(*) FROM (SELECT 1 FROM "+s.byWake+" WHERE queue_num = ? AND state IN (0", queue)
		for _, state := range filter.States {
			q.add(", ?", state)
			if state == task.Running {
				q.add(", ?, ?", task.Scheduled, task.Retrying)
			}
		}
		if _, err := s.reports.row(ctx, q.add(") LIMIT ?) some_tasks", scanWindow).String(), q.args, &candidates); err != nil {
			return 0, err
		}
		if candidates < scanWindow {
			q = s.filtered(new(statement).add("SELECT COUNT(*) FROM "+s.byWake), queue, filter, "")
			_, err = s.reports.row(ctx, q.String(), q.args, &total)
			return total, err
		}
	}
	for after := ""; ; {
		q, next, err := s.window(ctx, "COUNT(*)", queue, filter, after)
		if err != nil {
			return 0, err
		}
		var n int64
		if _, err := s.reports.row(ctx, q.String(), q.args, &n); err != nil {
			return 0, err
		}
		total, after = total+n, next
		if next == "" {
			return total, nil
		}
	}
}

// window returns a query over the next scanWindow rows, and the last of their ids: "" at the end.
func (s *Store) window(ctx context.Context, columns string, queue task.QueueNum, filter task.Filter, after string) (*statement, string, error) {
	var last string
	q := s.filtered(new(statement).add("SELECT id FROM "+s.byID), queue, task.Filter{IDPrefix: filter.IDPrefix}, after)
	if _, err := s.reports.row(ctx, q.add(" ORDER BY id LIMIT 1 OFFSET ?", scanWindow-1).String(), q.args, &last); err != nil {
		return nil, "", err
	}
	q = new(statement).add("SELECT " + columns + " FROM " + s.byID)
	if last == "" {
		return s.filtered(q, queue, filter, after), "", nil
	}
	// One bound at each end, since SQLite seeks by only one.
	after, filter.IDPrefix = max(after, justBefore(filter.IDPrefix)), ""
	return s.filtered(q, queue, filter, after).add(" AND id <= ?", last), last, nil
}

// justBefore returns what sorts right below every id with a prefix. Ids are ASCII below DEL.
func justBefore(prefix string) string {
	if prefix == "" {
		return ""
	}
	return prefix[:len(prefix)-1] + string(prefix[len(prefix)-1]-1) + "\x7f"
}

// filtered adds the SQL twin of task.Filter.Matches.
func (s *Store) filtered(q *statement, queue task.QueueNum, f task.Filter, after string) *statement {
	q.add(" WHERE queue_num = ? AND id > ?", queue, max(after, justBefore(f.IDPrefix)))
	if f.IDPrefix != "" {
		q.add(" AND id < ?", f.IDPrefix+"\x7f")
	}
	for i, state := range f.States {
		if i == 0 {
			q.add(" AND (")
		} else {
			q.add(" OR ")
		}
		switch {
		case state == task.Running:
			q.add("state IN (?, ?) AND wake_at <= "+s.now+" AND lease_until > 0", task.Scheduled, task.Retrying)
		case state.Waiting():
			q.add("state = ? AND lease_until = 0", state)
		default:
			q.add("state = ?", state)
		}
	}
	if len(f.States) > 0 {
		q.add(")")
	}
	if f.DueFrom != 0 {
		q.add(" AND due_at >= ?", f.DueFrom)
	}
	if f.DueBefore != 0 {
		q.add(" AND due_at < ?", f.DueBefore)
	}
	if f.CreatedBy != 0 {
		q.add(" AND created_at <= ?", f.CreatedBy)
	}
	if f.LastError != "" {
		q.add(" AND last_error = ?", f.LastError)
	}
	return q
}

// DeadGroup is the dead tasks that share a last error.
type DeadGroup struct {
	LastError, ExampleID string
	Count                int64
	Latest               task.Millis
}

// DeadGroups returns the largest groups among the latest dead tasks, and whether there are older ones.
func (s *Store) DeadGroups(ctx context.Context, queue task.QueueNum) (groups []DeadGroup, capped bool, err error) {
	const latest, most = 50_000, 100
	query := "SELECT COALESCE(last_error, ''), MIN(id), COUNT(*), MAX(wake_at) FROM (SELECT last_error, id, wake_at FROM " + s.byWake +
		" WHERE queue_num = ? AND state = ? ORDER BY wake_at DESC LIMIT ?) dead GROUP BY last_error ORDER BY 3 DESC, 1 LIMIT ?"
	err = s.reports.query(ctx, query, []any{queue, task.Dead, latest, most}, func(rows *sql.Rows) error {
		var g DeadGroup
		err := rows.Scan(&g.LastError, &g.ExampleID, &g.Count, &g.Latest)
		groups = append(groups, g)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	dead, err := s.countState(ctx, queue, task.Dead, task.Forever, latest+1)
	return groups, dead > latest, err
}
