package report

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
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
func (s Reader) FindQueues(ctx context.Context, f QueueFilter, after string, limit int) (queues []*queue.Queue, next string, err error) {
	look := limit + 1
	if f.Having != 0 {
		look = sqldb.StatementRows
	}
	// The names come first: under the outer join of NamedQueues, a LIMIT would not stop the reading of rows.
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
	queues, err = s.NamedQueues(ctx, names)
	return queues, next, err
}

// queuesNamed returns the numbers, in the order of their names, of up to limit queues whose names meet a filter.
func (s Reader) queuesNamed(ctx context.Context, f QueueFilter, after string, limit int) (nums []task.QueueNum, names map[task.QueueNum]string, err error) {
	q := new(sqldb.Statement).Add("SELECT num, name FROM delayd_queues WHERE name > ?", after)
	if f.Prefixes != nil {
		q.Add(" AND (1 = 0")
		for _, prefix := range f.Prefixes {
			q.Add(" OR SUBSTR(name, 1, ?) = ?", len(prefix), prefix)
		}
		q.Add(")")
	}
	if f.NameContains != "" {
		q.Add(" AND INSTR(LOWER(CAST(name AS CHAR)), ?) > 0", f.NameContains)
	}
	names = map[task.QueueNum]string{}
	err = s.Reports.Query(ctx, q.Add(" ORDER BY name LIMIT ?", limit).String(), q.Args, func(rows *sql.Rows) error {
		var num task.QueueNum
		var name string
		err := rows.Scan(&num, &name)
		nums, names[num] = append(nums, num), name
		return err
	})
	return nums, names, err
}

// having returns the first limit of the queues that hold a kind of task.
func (s Reader) having(ctx context.Context, queues []task.QueueNum, kind Having, limit int) (found []task.QueueNum, err error) {
	now, may := s.Now(), map[task.QueueNum]bool{}
	edges, err := s.Edges(ctx, s.Reports, queues)
	for _, e := range edges {
		e.State = task.ShownState(e.State)
		may[e.Queue] = may[e.Queue] || map[Having]bool{
			HavingOverdue:  e.State.Waiting() && e.First <= now,
			HavingDueSoon:  e.State.Waiting() && e.First <= now.Add(time.Hour),
			HavingRetrying: e.State == task.Retrying,
			HavingDead:     e.State == task.Dead,
		}[kind]
	}
	for _, num := range queues {
		if err != nil || len(found) == limit {
			break
		}
		if may[num] && kind == HavingOverdue { // all that is due may be running
			var unclaimed []store.Due
			unclaimed, err = s.ReadDue(ctx, store.DueRead{Queue: num, States: task.UnfinishedStates[:], Until: now, Limit: 1})
			may[num] = len(unclaimed) > 0
		}
		if may[num] {
			found = append(found, num)
		}
	}
	return found, err
}

// WithTasks leaves out the queues that have no task, so that a search need not ask each of them.
func (s Reader) WithTasks(ctx context.Context, queues []*queue.Queue) ([]*queue.Queue, error) {
	nums, has := make([]task.QueueNum, len(queues)), map[task.QueueNum]bool{}
	for i, q := range queues {
		nums[i] = q.Num
	}
	edges, err := s.Edges(ctx, s.Reports, nums)
	for _, e := range edges {
		has[e.Queue] = true
	}
	return slices.DeleteFunc(queues, func(q *queue.Queue) bool { return !has[q.Num] }), err
}
