package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// Pool runs statements within a time limit. Its errors are ErrLocked, or refusals for the reason StoreUnavailable or Internal.
type Pool struct {
	db      *sql.DB
	Timeout time.Duration
	health  *health
	vitess  bool
	Partial bool // see Tolerant
}

func (p Pool) directed(query string) string {
	if p.vitess {
		return direct(query, p.Partial)
	}
	return query
}

// Exec returns how many rows changed. After an error, the statement may or may not have committed.
func (p Pool) Exec(ctx context.Context, query string, args ...any) (changed int64, err error) {
	// Writes that hang would fill the pool, and stop the reads too.
	if outage := p.health.outage.Load(); outage != nil && errors.Is(outage.err, context.DeadlineExceeded) {
		return 0, RefusalOf(outage)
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

// Query calls each for every row.
func (p Pool) Query(ctx context.Context, query string, args []any, each func(*sql.Rows) error) error {
	return p.run(ctx, func(ctx context.Context) error { return eachRow(ctx, p.db, p.directed(query), args, each) })
}

func eachRow(ctx context.Context, db *sql.DB, query string, args []any, each func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, query, args...)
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
}

// Row scans a result of at most one row, and reports whether there was one.
func (p Pool) Row(ctx context.Context, query string, args []any, into ...any) (found bool, err error) {
	err = p.Query(ctx, query, args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(into...)
	})
	return found, err
}

// Rows returns a whole result. fields says where in a T each column goes.
func Rows[T any](ctx context.Context, p Pool, query string, args []any, fields func(*T) []any) (all []T, err error) {
	err = p.Query(ctx, query, args, func(rows *sql.Rows) error {
		all = append(all, *new(T))
		return rows.Scan(fields(&all[len(all)-1])...)
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Column returns a result of one column.
func Column[T any](ctx context.Context, p Pool, query string, args ...any) ([]T, error) {
	return Rows(ctx, p, query, args, func(value *T) []any { return []any{value} })
}

func (p Pool) run(ctx context.Context, statement func(context.Context) error) error {
	// A server that refuses connections fails a call at once by itself. One that
	// hangs would keep every caller for the whole timeout.
	if outage := p.health.outage.Load(); outage != nil && outage.Cause == silent {
		return RefusalOf(outage)
	}
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	err := statement(ctx)
	if err != nil {
		p.health.note(err)
	}
	return RefusalOf(err)
}

// Keys returns a result whose columns are a queue's number and an id, by queue.
func Keys(ctx context.Context, p Pool, query string, args ...any) ([]Part, error) {
	found, err := Rows(ctx, p, query, args, func(h *task.Hint) []any { return []any{&h.Queue, &h.ID} })
	return PartsBy(found, func(h task.Hint) (task.QueueNum, string) { return h.Queue, h.ID }), err
}
