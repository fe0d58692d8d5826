package recurring

import (
	"cmp"
	"context"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Runs looks at up to limit of a schedule's tasks, from the latest or from before an id.
// It returns the occurrences among them whose time has come, and the id to go on before: "" at the end.
func (s *Table) Runs(ctx context.Context, queue task.QueueNum, name, before string, limit int) (runs []*task.Task, next string, err error) {
	end := task.AfterOccurrences(name)
	q := new(sqldb.Statement).Add("SELECT "+store.WithoutPayload+" FROM "+s.ByID+" WHERE queue_num = ? AND id > ? AND id < ? AND due_at BETWEEN 1 AND ? ORDER BY id DESC LIMIT ?",
		queue, task.OccurrenceID(name, 0), min(cmp.Or(before, end), end), s.Now(), limit)
	seen := 0
	err = s.EachTask(ctx, s.Tolerant(s.Reports), q, func(t *task.Task) {
		if seen++; seen == limit {
			next = t.ID
		}
		if _, _, ok := task.ParseOccurrenceID(t.ID); ok && !t.WasWithdrawnAhead() {
			runs = append(runs, t)
		}
	})
	return runs, next, err
}

// LastRun returns a schedule's latest occurrence whose time has come, or nil.
func (s *Table) LastRun(ctx context.Context, queue task.QueueNum, name string) (*task.Task, error) {
	for _, limit := range []int{1, 32, sqldb.StatementRows} { // it is nearly always the first
		runs, next, err := s.Runs(ctx, queue, name, "", limit)
		if len(runs) > 0 {
			return runs[0], err
		}
		if next == "" || err != nil {
			return nil, err
		}
	}
	return nil, nil
}
