package sqldb

import (
	"context"
	"slices"
	"strconv"

	"github.com/delayd/delayd/internal/task"
)

// Edge is the first and last wake times of a queue's tasks in one state.
type Edge struct {
	Queue       task.QueueNum
	State       task.State
	First, Last task.Millis
}

// Stretch is a range of the wake index: a queue's tasks in one stored state, after a cursor and up to a wake time.
type Stretch struct {
	Queue task.QueueNum
	State task.State
	After task.Cursor
	Until task.Millis
}

// FromStretch ends a SELECT with the first rows of a stretch, in due order. also is more conditions, or "".
func (s *DB) FromStretch(q *Statement, stretch Stretch, also string, limit int) *Statement {
	after, args := s.after(stretch.After)
	q.Add(" FROM "+s.ByWake+" WHERE queue_num = ? AND state = ? AND ", stretch.Queue, stretch.State).Add(after, args...)
	return q.Add(" AND wake_at <= ?"+also+" ORDER BY wake_at, id LIMIT ?", stretch.Until, limit)
}

// Edges returns an Edge for each stored state in which one of the queues has tasks.
func (s *DB) Edges(ctx context.Context, p Pool, queues []task.QueueNum) (all []Edge, err error) {
	for batch := range slices.Chunk(queues, StatementRows) {
		edges, err := Rows(ctx, p, s.edges(s.ByWake, ListOf(batch)), nil, func(e *Edge) []any { return []any{&e.Queue, &e.State, &e.First, &e.Last} })
		if err != nil {
			return nil, err
		}
		all = append(all, edges...)
	}
	return all, nil
}

// ListOf returns queues' numbers, or states', for an IN.
func ListOf[N task.QueueNum | task.State](numbers []N) string {
	var list []byte
	for _, n := range numbers {
		list = strconv.AppendInt(append(list, ','), int64(n), 10)
	}
	return string(list[1:])
}
