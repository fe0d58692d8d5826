package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// slowCrossing is how long Unfinished may take to cross index entries that MySQL has yet to purge.
const slowCrossing = 10 * time.Minute

// Due is a task in the wake index.
type Due struct {
	task.Hint
	DueAt   task.Millis
	Running bool
	Expired bool // it is RUNNING, but its lease has run out
}

// dueColumns selects a Due's fields.
func dueColumns(now string) string {
	return "id, wake_at, due_at, lease_until > 0, lease_until BETWEEN 1 AND " + now
}

func (d *Due) fields() []any {
	return []any{&d.ID, (*int64)(&d.At), (*int64)(&d.DueAt), &d.Running, &d.Expired}
}

// DueRead asks for up to Limit of a queue's unclaimed tasks in some of the task.UnfinishedStates, in due order, after a cursor and due by Until.
type DueRead struct {
	Queue  task.QueueNum
	States []task.State
	After  task.Cursor
	Until  task.Millis
	Limit  int
	// Lapsed adds the running tasks whose leases have run out.
	Lapsed  bool
	running bool // adds all running tasks
}

// ReadDue is for a caller that is waiting to send. In a crowd it shares its statement.
func (s *Store) ReadDue(ctx context.Context, r DueRead) ([]Due, error) {
	if g, err := s.glanceAt(ctx, r.Queue, r.After.At, r.Until); g.whole || err != nil {
		return g.due(r), err
	}
	return s.due(ctx, s.Main, r)
}

// Waiting is ReadDue for a backend. It leaves out the parked tasks, which wait for their target.
func (s *Store) Waiting(ctx context.Context, queue task.QueueNum, after task.Cursor, until task.Millis, limit int) ([]task.Hint, error) {
	rows, err := s.ReadDue(ctx, DueRead{Queue: queue, States: []task.State{task.Scheduled, task.Retrying}, After: after, Until: until, Limit: limit})
	return HintsOf(rows), err
}

// Unfinished is Waiting with every parked or running task. It is for stretches of the
// index that are slow to read: it may take minutes, and holds up no other work.
func (s *Store) Unfinished(ctx context.Context, queue task.QueueNum, after task.Cursor, until task.Millis, limit int) ([]Due, error) {
	if !s.Whole() {
		return nil, sqldb.ErrStranded // so that the stretch is read again, whole
	}
	patient := s.Reports
	patient.Timeout = slowCrossing
	return s.due(ctx, patient, DueRead{Queue: queue, States: task.UnfinishedStates[:], After: after, Until: until, Limit: limit, running: true})
}

// HintsOf returns the tasks' hints.
func HintsOf(rows []Due) []task.Hint {
	hints := make([]task.Hint, len(rows))
	for i, row := range rows {
		hints[i] = row.Hint
	}
	return hints
}

func inDueOrder(a, b Due) int { return cmp.Or(cmp.Compare(a.At, b.At), strings.Compare(a.ID, b.ID)) }

// due merges the states' ranges of the wake index.
func (s *Store) due(ctx context.Context, p sqldb.Pool, r DueRead) ([]Due, error) {
	var found []Due
	for _, state := range r.States {
		rows, err := s.reachable(ctx, p, r, state)
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
		if len(rows) == r.Limit {
			r.Until = rows[len(rows)-1].At
		}
	}
	slices.SortFunc(found, inDueOrder)
	return found[:min(len(found), r.Limit)], nil
}

// reachable reads on past the tasks of a shard that answers reads but takes no writes, which would else fill every page.
func (s *Store) reachable(ctx context.Context, p sqldb.Pool, r DueRead, state task.State) (found []Due, err error) {
	p = s.Tolerant(p)
	if !p.Partial {
		return s.dueIn(ctx, p, r, state)
	}
	limit := r.Limit
	for ; ; r.Limit = max(limit, min(4*r.Limit, sqldb.StatementRows)) {
		rows, err := s.dueIn(ctx, p, r, state)
		if err != nil || len(rows) == 0 {
			return found, err
		}
		ids := task.IDsOf(HintsOf(rows))
		stranded, err := s.Stranded(ctx, ids)
		r.After = rows[len(rows)-1].Cursor()
		found = append(found, slices.DeleteFunc(rows, func(row Due) bool { return stranded[row.ID] })...)
		if err != nil || len(found) >= limit || len(ids) < r.Limit {
			return found[:min(len(found), limit)], err
		}
	}
}

func (s *Store) dueIn(ctx context.Context, p sqldb.Pool, r DueRead, state task.State) ([]Due, error) {
	q, unclaimed := new(sqldb.Statement).Add("SELECT "+dueColumns(s.TaskNow())), " AND lease_until = 0"
	if r.Lapsed {
		unclaimed = " AND lease_until <= " + s.TaskNow()
	} else if r.running {
		unclaimed = ""
	}
	s.FromStretch(q, sqldb.Stretch{Queue: r.Queue, State: state, After: r.After, Until: r.Until}, unclaimed, r.Limit)
	return sqldb.Rows(ctx, p, q.String(), q.Args, func(d *Due) []any {
		d.Queue = r.Queue
		return d.fields()
	})
}

// Heads has a time for each of the task.UnfinishedStates.
type Heads [len(task.UnfinishedStates)]task.Millis

// Heads returns each state's earliest time, between two, at which a task was due, whether it is running or not. With none, that is until+1.
func (s *Store) Heads(ctx context.Context, queue task.QueueNum, from, until task.Millis) (heads Heads, err error) {
	g, err := s.glanceAt(ctx, queue, from, until)
	if !s.Whole() {
		return Heads{from, from, from}, nil // there may be one anywhere, and the mark must not pass it
	}
	if g.whole || err != nil {
		return g.heads(), err
	}
	first := "(SELECT wake_at FROM " + s.ByWake + " WHERE queue_num = ? AND state = ? AND wake_at BETWEEN ? AND ? ORDER BY wake_at LIMIT 1)"
	q, separator := new(sqldb.Statement), "SELECT "
	for _, state := range task.UnfinishedStates {
		q.Add(separator+"COALESCE("+first+", ?)", queue, state, from, until, until+1)
		separator = ", "
	}
	_, err = s.Main.Row(ctx, q.String(), q.Args, &heads[0], &heads[1], &heads[2])
	return heads, err
}
