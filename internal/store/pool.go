package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// pool runs statements within a time limit. Its errors are errLocked, or refusals for the reason StoreUnavailable or Internal.
type pool struct {
	db      *sql.DB
	timeout time.Duration
	health  *health
	vitess  bool
	partial bool // see tolerant
}

func (p pool) directed(query string) string {
	if p.vitess {
		return direct(query, p.partial)
	}
	return query
}

// exec returns how many rows changed. After an error, the statement may or may not have committed.
func (p pool) exec(ctx context.Context, query string, args ...any) (changed int64, err error) {
	// Writes that hang would fill the pool, and stop the reads too.
	if outage := p.health.outage.Load(); outage != nil && errors.Is(outage.err, context.DeadlineExceeded) {
		return 0, refusalOf(outage)
	}
	err = p.run(ctx, func(ctx context.Context) (err error) {
		changed, err = execWhole(ctx, p.db, p.directed(query), args...)
		return err
	})
	if changed > 0 && strings.Contains(query, "delayd_tasks") {
		p.health.taskWrites.Add(1)
	}
	return changed, err
}

// execWhole runs a statement again for as long as other writes roll it back.
func execWhole(ctx context.Context, db *sql.DB, query string, args ...any) (int64, error) {
	for {
		result, err := db.ExecContext(ctx, query, args...)
		if err == nil {
			return result.RowsAffected()
		}
		if !lostToAnotherWrite(err) {
			return 0, err
		}
	}
}

// query calls each for every row.
func (p pool) query(ctx context.Context, query string, args []any, each func(*sql.Rows) error) error {
	return p.run(ctx, func(ctx context.Context) error {
		rows, err := p.db.QueryContext(ctx, p.directed(query), args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := each(rows); err != nil {
				return cmp.Or(ctx.Err(), rows.Err(), fault(err)) // unless the read was cut short, the row itself is bad
			}
		}
		return rows.Err()
	})
}

// row scans a result of at most one row, and reports whether there was one.
func (p pool) row(ctx context.Context, query string, args []any, into ...any) (found bool, err error) {
	err = p.query(ctx, query, args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(into...)
	})
	return found, err
}

// column returns a result of one column.
func column[T any](ctx context.Context, p pool, query string, args ...any) (values []T, err error) {
	err = p.query(ctx, query, args, func(rows *sql.Rows) error {
		values = append(values, *new(T))
		return rows.Scan(&values[len(values)-1])
	})
	return values, err
}

func (p pool) run(ctx context.Context, statement func(context.Context) error) error {
	// A server that refuses connections fails a call at once by itself. One that
	// hangs would keep every caller for the whole timeout.
	if outage := p.health.outage.Load(); outage != nil && outage.Cause == silent {
		return refusalOf(outage)
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	err := statement(ctx)
	if err != nil {
		p.health.note(err)
	}
	return refusalOf(err)
}

// statement builds SQL whose length depends on a batch. Values are only ever arguments.
type statement struct {
	strings.Builder
	args []any
}

func (s *statement) add(sql string, args ...any) *statement {
	s.WriteString(sql)
	s.args = append(s.args, args...)
	return s
}

// part is some of one queue's tasks.
type part struct {
	queue task.QueueNum
	ids   []string
}

// partsBy groups items by their queues.
func partsBy[T any](items []T, key func(T) (task.QueueNum, string)) (parts []part) {
	index := map[task.QueueNum]int{}
	for _, item := range items {
		queue, id := key(item)
		i, known := index[queue]
		if !known {
			i, index[queue], parts = len(parts), len(parts), append(parts, part{queue: queue})
		}
		parts[i].ids = append(parts[i].ids, id)
	}
	return parts
}

// whereIDs selects some of a queue's tasks by primary key.
func (s *statement) whereIDs(queue task.QueueNum, ids []string) *statement {
	return s.whereIn([]part{{queue, ids}})
}

// whereIn is whereIDs for several queues.
func (s *statement) whereIn(parts []part) *statement { return s.whereKeys("id", parts) }

// whereKeys selects rows of a table whose primary key is queue_num and one more column.
func (s *statement) whereKeys(column string, parts []part) *statement {
	before := " WHERE ("
	for _, p := range parts {
		s.add(before+"queue_num = ? AND ", p.queue).in(column, p.ids)
		before = " OR "
	}
	return s.add(")")
}

func (s *statement) idIn(ids []string) *statement { return s.in("id", ids) }

func (s *statement) in(column string, values []string) *statement {
	s.add(column+" IN (?", values[0])
	for _, value := range values[1:] {
		s.add(",?", value)
	}
	return s.add(")")
}

func queuesOf(parts []part) []task.QueueNum {
	queues := make([]task.QueueNum, len(parts))
	for i, p := range parts {
		queues[i] = p.queue
	}
	return queues
}

func newToken() int64 { return rand.Int64N(1<<63-1) + 1 }
