package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Each queue that is awake has its part of the wake index read a few times a second, and mostly has a task or none there.
// With thousands awake, as when their schedules fall due together, a statement for each read would swamp the store.
// So in a crowd, the reads that are waiting share one glance at all of their queues' tasks that are near.
const (
	// crowd is how many queues must be awake.
	crowd      = 200
	glanceGap  = 20 * time.Millisecond
	glanceRows = 4 * sqldb.StatementRows
	// A read that starts longer ago may have to cross entries that MySQL has yet to purge. It shares only with its like.
	glanceRecent = 2 * time.Minute
)

// glance is one caller's part of a shared read.
type glance struct {
	queue       task.QueueNum
	from, until task.Millis

	whole bool       // rows has every unfinished task between the two times, and perhaps others
	rows  []glimpsed // in due order
}

type glimpsed struct {
	Due
	state task.State
}

// glanceAt returns a glance that is not whole if the caller has to make a read of its own.
func (s *Store) glanceAt(ctx context.Context, queue task.QueueNum, from, until task.Millis) (*glance, error) {
	g, now := &glance{queue: queue, from: from, until: until}, s.Now()
	if s.together.awake() < crowd || s.Sharded() || until > now.Add(catalog.WakeAhead) || lately(&s.together.heavyAt, queue, staysApart) {
		return g, nil
	}
	return g, s.together.glances.Do(ctx, from > now.Add(-glanceRecent), []*glance{g}, 0)
}

func (s *Store) flushGlances(_ bool, glances []*glance) error {
	ctx := context.Background() // a batch belongs to no one caller
	queues, from, until := make([]task.QueueNum, len(glances)), task.Forever, task.Millis(0)
	for i, g := range glances {
		queues[i], from, until = g.queue, min(from, g.from), max(until, g.until)
	}
	query := "SELECT queue_num, state, " + dueColumns(s.NowSQL) + " FROM " + s.ByWake + " WHERE queue_num IN (" + sqldb.ListOf(queues) + ") AND " +
		sqldb.UnfinishedSQL + " AND wake_at BETWEEN ? AND ? LIMIT ?"
	found, count := map[task.QueueNum][]glimpsed{}, 0
	err := s.Main.Query(ctx, query, []any{from, until, glanceRows}, func(rows *sql.Rows) error {
		var row glimpsed
		err := rows.Scan(append([]any{&row.Queue, &row.state}, row.fields()...)...)
		found[row.Queue], count = append(found[row.Queue], row), count+1
		return err
	})
	for queue, rows := range found {
		slices.SortFunc(rows, func(a, b glimpsed) int { return inDueOrder(a.Due, b.Due) })
		if len(rows) >= worthACommit {
			s.together.heavyAt.Store(queue, time.Now())
		}
	}
	for _, g := range glances {
		g.whole, g.rows = err == nil && count < glanceRows, found[g.queue]
	}
	return err
}

// due returns what Store.due would.
func (g *glance) due(r DueRead) (found []Due) {
	for _, row := range g.rows {
		unattended := !row.Running || row.Expired && r.Lapsed
		if unattended && slices.Contains(r.States, row.state) && r.After.Before(row.Cursor()) && row.At <= r.Until && len(found) < r.Limit {
			found = append(found, row.Due)
		}
	}
	return found
}

// head returns what Store.Head would.
func (g *glance) head() task.Millis {
	for _, row := range g.rows {
		if row.At >= g.from {
			return min(row.At, g.until+1)
		}
	}
	return g.until + 1
}
