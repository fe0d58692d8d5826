package store

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/delayd/delayd/internal/task"
)

// errLocked is the error of a statement that gave up waiting for a lock, and so changed nothing.
var errLocked = task.Refuse(task.Overloaded, "another database session holds a lock that this request needs; try again, or end that session's transaction")

// pool runs statements within a time limit. Its errors are errLocked, or refusals for the reason StoreUnavailable.
type pool struct {
	db      *sql.DB
	timeout time.Duration
	failure *atomic.Pointer[error]
}

// exec returns how many rows changed. After an error, the statement may or may not have committed.
func (p pool) exec(ctx context.Context, query string, args ...any) (changed int64, err error) {
	err = p.run(ctx, func(ctx context.Context) error {
		for {
			result, err := p.db.ExecContext(ctx, query, args...)
			if err == nil {
				changed, err = result.RowsAffected()
			}
			if !lostToAnotherWrite(err) {
				return err
			}
		}
	})
	return changed, err
}

// query calls each for every row.
func (p pool) query(ctx context.Context, query string, args []any, each func(*sql.Rows) error) error {
	return p.run(ctx, func(ctx context.Context) error {
		rows, err := p.db.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := each(rows); err != nil {
				return err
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
	if err := p.failure.Load(); err != nil && errors.Is(*err, context.DeadlineExceeded) {
		return unavailable(errors.New("it has stopped answering"))
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	switch err := statement(ctx); {
	case err == nil:
		return nil
	case waitedForLock(err):
		return errLocked
	default:
		return unavailable(err)
	}
}

func unavailable(cause error) error {
	return task.Refuse(task.StoreUnavailable, "the store is unavailable (%v); try again shortly", cause)
}

// lostToAnotherWrite reports a deadlock or MariaDB's snapshot conflict.
// Each rolls back an autocommit statement whole.
func lostToAnotherWrite(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains([]uint16{1213, 1020}, e.Number)
}

// waitedForLock reports a lock wait that timed out, or that NOWAIT forbade.
func waitedForLock(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains([]uint16{1205, 3572}, e.Number)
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

// whereIDs selects some of a queue's tasks by primary key.
func (s *statement) whereIDs(queue task.QueueNum, ids []string) *statement {
	s.add(" WHERE queue_num = ? AND id IN (?", queue, ids[0])
	for _, id := range ids[1:] {
		s.add(",?", id)
	}
	return s.add(")")
}

func newToken() int64 { return rand.Int64N(1<<63-1) + 1 }
