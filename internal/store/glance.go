package store

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Each queue that is awake has its part of the wake index read a few times a second, and mostly has a few tasks or none there.
// So a read first takes a glance: one statement for all unfinished tasks that are near, whatever their states, which Go then sorts.
// With many queues awake, as when their schedules fall due together, the reads that are waiting share one glance.
const (
	// crowd is how many queues must be awake for them to share.
	crowd      = 16
	glanceGap  = 20 * time.Millisecond
	glanceRows = 4 * sqldb.StatementRows
	// A queue that has more than its share of those rows, or than mostGlimpsed, is quicker read in pages.
	mostGlimpsed = 150
	// A shared glance may take quickGlance, and glanceEach for every queue.
	quickGlance = 700 * time.Millisecond
	glanceEach  = 2 * time.Millisecond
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

// glanceAt returns a glance that is not whole if the caller has to read in pages.
func (s *Store) glanceAt(ctx context.Context, queue task.QueueNum, from, until task.Millis) (*glance, error) {
	g, now := &glance{queue: queue, from: from, until: until}, s.Now()
	switch {
	case from > until, until > now.Add(catalog.WakeAhead), lately(&s.together.pagedAt, queue, staysApart):
		return g, nil
	case s.together.awake() < crowd, lately(&s.together.pagedAt, allQueues, staysApart):
		return g, s.readGlances(ctx, []*glance{g}, mostGlimpsed+1)
	}
	// The line has bounds of its own. A caller that gave up would take the crowd for its own queue's slowness, and add statements to find out.
	return g, s.together.glances.Do(context.WithoutCancel(ctx), from > now.Add(-glanceRecent), []*glance{g}, 0)
}

// shareGlances gives up on a slow statement, and stops the sharing for a while. Only reads
// of their own can show which queue is slow to read, and keep it from holding up the others.
func (s *Store) shareGlances(_ bool, glances []*glance) error {
	quick, cancel := context.WithTimeout(context.Background(), quickGlance+time.Duration(len(glances))*glanceEach)
	defer cancel()
	if err := s.readGlances(quick, glances, glanceRows); quick.Err() == nil {
		return err
	}
	s.together.pagedAt.Store(allQueues, time.Now())
	return nil
}

func (s *Store) readGlances(ctx context.Context, glances []*glance, limit int) error {
	queues, from, until := make([]task.QueueNum, len(glances)), task.Forever, task.Millis(0)
	for i, g := range glances {
		queues[i], from, until = g.queue, min(from, g.from), max(until, g.until)
	}
	query := "SELECT queue_num, state, " + dueColumns(s.TaskNow()) + " FROM " + s.ByWake + " WHERE queue_num IN (" + sqldb.ListOf(queues) + ") AND " +
		sqldb.UnfinishedSQL + " AND wake_at BETWEEN ? AND ? LIMIT ?"
	all, err := sqldb.Rows(ctx, s.Tolerant(s.Main), query, []any{from, until, limit}, func(row *glimpsed) []any {
		return append([]any{&row.Queue, &row.state}, row.fields()...)
	})
	var stranded map[string]bool
	if err == nil && !s.Whole() {
		var ids []string
		for _, row := range all {
			ids = append(ids, row.ID)
		}
		stranded, err = s.Stranded(ctx, ids)
	}
	found := map[task.QueueNum][]glimpsed{}
	for _, row := range all {
		if !stranded[row.ID] {
			found[row.Queue] = append(found[row.Queue], row)
		}
	}
	for queue, rows := range found {
		slices.SortFunc(rows, func(a, b glimpsed) int { return inDueOrder(a.Due, b.Due) })
		if len(rows) > min(glanceRows/len(glances), mostGlimpsed) {
			s.together.pagedAt.Store(queue, time.Now())
		}
	}
	for _, g := range glances {
		g.whole, g.rows = err == nil && len(all) < limit, found[g.queue]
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

// heads returns what Store.Heads would.
func (g *glance) heads() Heads {
	heads := Heads{g.until + 1, g.until + 1, g.until + 1}
	for _, row := range g.rows {
		if i := slices.Index(task.UnfinishedStates[:], row.state); row.At >= g.from {
			heads[i] = min(heads[i], row.At)
		}
	}
	return heads
}
