package sqldb

import (
	"context"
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

// ListOf returns the queues' numbers for an IN.
func ListOf(queues []task.QueueNum) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(queues), "[]"), " ", ",")
}
