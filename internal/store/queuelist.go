package store

import (
	"context"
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
	// The names come first: under the outer join of queuesWhere, a LIMIT would not stop the reading of rows.
	q := new(statement).add("SELECT name FROM delayd_queues WHERE name > ?", after)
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
	s.having(q, f.Having).add(" ORDER BY name LIMIT ?", limit+1)
	names, err := column[string](ctx, s.reports, q.String(), q.args...)
	if err != nil {
		return nil, "", err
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

// having reads the head of each queue's wake index. The time is compared outside the subquery,
// because MySQL seeks no range within one, and would read all of a queue that has nothing due.
func (s *Store) having(q *statement, kind Having) *statement {
	states, unclaimed, until := []task.State{task.Scheduled, task.Retrying}, "", task.Forever
	switch kind {
	case HavingOverdue:
		unclaimed, until = " AND lease_until = 0", s.Now()
	case HavingDueSoon:
		until = s.Now().Add(time.Hour)
	case HavingRetrying:
		states = []task.State{task.Retrying}
	case HavingDead:
		states = []task.State{task.Dead}
	default:
		return q
	}
	q.add(" AND (1 = 0")
	for _, state := range states {
		q.add(" OR (SELECT wake_at FROM "+s.byWake+" WHERE queue_num = delayd_queues.num AND state = ?"+unclaimed+
			" ORDER BY queue_num, state, wake_at LIMIT 1) <= ?", state, until)
	}
	return q.add(")")
}

// WithTasks leaves out the queues that have no task, in one statement, so that a search need not ask each of them.
func (s *Store) WithTasks(ctx context.Context, queues []*queue.Queue) ([]*queue.Queue, error) {
	nums, err := column[task.QueueNum](ctx, s.reports,
		"SELECT num FROM delayd_queues WHERE (SELECT 1 FROM "+s.byWake+" WHERE queue_num = delayd_queues.num LIMIT 1) = 1 ORDER BY num")
	return slices.DeleteFunc(queues, func(q *queue.Queue) bool {
		_, found := slices.BinarySearch(nums, q.Num)
		return !found
	}), err
}
