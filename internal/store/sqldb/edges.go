package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/task"
)

// Edge is the first and last wake times of a queue's tasks in one state.
type Edge struct {
	Queue       task.QueueNum
	State       task.State
	First, Last task.Millis
}

// EachEdge calls each for the states in which the queues have tasks.
func (s *DB) EachEdge(ctx context.Context, p Pool, queues []task.QueueNum, each func(Edge)) error {
	for batch := range slices.Chunk(queues, StatementRows) {
		err := p.Query(ctx, s.EdgesSQL(s.ByWake, ListOf(batch)), nil, func(rows *sql.Rows) error {
			var e Edge
			err := rows.Scan(&e.Queue, &e.State, &e.First, &e.Last)
			if e.State = task.ShownState(e.State); err == nil {
				each(e)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func ListOf(queues []task.QueueNum) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(queues), "[]"), " ", ",")
}
