package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

// Having is a kind of task that a queue must hold to be listed. The numbers equal the API's.
type Having int8

// The kinds. The zero one lists every queue.
const (
	HavingOverdue Having = iota + 1
	HavingRetrying
	HavingDead
	HavingDueSoon
)

// QueueFilter selects queues. A zero field selects all.
type QueueFilter struct {
	Prefixes     []string // of the name; any one will do
	NameContains string   // in lower case
	Having       Having
}

// FindQueues returns up to limit queues that meet a filter, by name, after a name, and the name to go on after: "" at the end.
func (s *Store) FindQueues(ctx context.Context, f QueueFilter, after string, limit int) (queues []*queue.Queue, next string, err error) {
	look := limit + 1
	if f.Having != 0 {
		look = statementRows
	}
	// The names come first: under the outer join of queuesWhere, a LIMIT would not stop the reading of rows.
	var names []string
	for more := true; more && len(names) <= limit; {
		nums, nameOf, err := s.queuesNamed(ctx, f, after, look)
		if more = len(nums) == look; more {
			after = nameOf[nums[look-1]]
		}
		if err == nil && f.Having != 0 {
			nums, err = s.having(ctx, nums, f.Having, limit+1-len(names))
		}
		if err != nil {
			return nil, "", err
		}
		for _, num := range nums {
			names = append(names, nameOf[num])
		}
	}
	if len(names) > limit {
		names, next = names[:limit], names[limit-1]
	}
	page := new(statement).add("name IN (NULL")
	for _, name := range names {
		page.add(", ?", name)
	}
	queues, err = s.queuesWhere(ctx, page.add(") ORDER BY name").String(), page.args...)
	return queues, next, err
}

// queuesNamed returns the numbers, in the order of their names, of up to limit queues whose names meet a filter.
func (s *Store) queuesNamed(ctx context.Context, f QueueFilter, after string, limit int) (nums []task.QueueNum, names map[task.QueueNum]string, err error) {
	q := new(statement).add("SELECT num, name FROM delayd_queues WHERE name > ?", after)
	if f.Prefixes != nil {
		q.add(" AND (1 = 0")
		for _, prefix := range f.Prefixes {
			q.add(" OR SUBSTR(name, 1, ?) = ?", len(prefix), prefix)
		}
		q.add(")")
	}
	if f.NameContains != "" {
		q.add(" AND INSTR(LOWER(CAST(name AS CHAR)), ?) > 0", f.NameContains)
	}
	names = map[task.QueueNum]string{}
	err = s.reports.query(ctx, q.add(" ORDER BY name LIMIT ?", limit).String(), q.args, func(rows *sql.Rows) error {
		var num task.QueueNum
		var name string
		err := rows.Scan(&num, &name)
		nums, names[num] = append(nums, num), name
		return err
	})
	return nums, names, err
}

// having returns the first limit of the queues that hold a kind of task.
func (s *Store) having(ctx context.Context, queues []task.QueueNum, kind Having, limit int) (found []task.QueueNum, err error) {
	now, may := s.Now(), map[task.QueueNum]bool{}
	err = s.eachEdge(ctx, s.reports, queues, func(e edge) {
		may[e.queue] = may[e.queue] || map[Having]bool{
			HavingOverdue:  e.state.Waiting() && e.first <= now,
			HavingDueSoon:  e.state.Waiting() && e.first <= now.Add(time.Hour),
			HavingRetrying: e.state == task.Retrying,
			HavingDead:     e.state == task.Dead,
		}[kind]
	})
	for _, num := range queues {
		if err != nil || len(found) == limit {
			break
		}
		if may[num] && kind == HavingOverdue { // all that is due may be running
			var unclaimed []Due
			unclaimed, err = s.due(ctx, s.reports, dueRead{queue: num, until: now, limit: 1, leaseEndsBy: "0"}, UnfinishedStates[:]...)
			may[num] = len(unclaimed) > 0
		}
		if may[num] {
			found = append(found, num)
		}
	}
	return found, err
}

// WithTasks leaves out the queues that have no task, so that a search need not ask each of them.
func (s *Store) WithTasks(ctx context.Context, queues []*queue.Queue) ([]*queue.Queue, error) {
	nums, has := make([]task.QueueNum, len(queues)), map[task.QueueNum]bool{}
	for i, q := range queues {
		nums[i] = q.Num
	}
	err := s.eachEdge(ctx, s.reports, nums, func(e edge) { has[e.queue] = true })
	return slices.DeleteFunc(queues, func(q *queue.Queue) bool { return !has[q.Num] }), err
}
