// Package outbox schedules, replaces, reschedules and cancels delayd's tasks inside an
// application's own transaction, so that an order and its timeout commit
// together or not at all.
//
// Each call inserts one row into the table delayd_outbox, on MySQL, MariaDB, SQLite or,
// through [Postgres], PostgreSQL. `delayd serve --outbox URL` applies the row once it is committed.
package outbox

import (
	"context"
	"database/sql"
	_ "embed" // for the schemas
	"fmt"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/delayd/delayd/internal/conn/pgsql"
	"github.com/delayd/delayd/internal/task"
)

// MySQLSchema creates the delayd_outbox table on MySQL or MariaDB, if it is missing.
//
//go:embed mysql.sql
var MySQLSchema string

// SQLiteSchema creates the delayd_outbox table on SQLite, if it is missing.
//
//go:embed sqlite.sql
var SQLiteSchema string

// Tx is a transaction: a *sql.Tx, or a library's type that embeds one. Commit is
// never called. It is here so that passing a bare *sql.DB does not compile.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	Commit() error
}

// Option sets an optional part of a task.
type Option func(*options)

type options struct{ contentType string }

// ContentType names the payload's media type. The default is application/json.
func ContentType(mediaType string) Option {
	return func(o *options) { o.contentType = mediaType }
}

// Schedule asks for a callback with the payload, the delay after this call. An
// id that exists is left as it is. The callback continues ctx's OpenTelemetry trace.
func Schedule(ctx context.Context, tx Tx, queue, id string, delay time.Duration, payload []byte, opts ...Option) error {
	return schedule(ctx, tx, "schedule", queue, task.Spec{ID: id, When: task.When{Delay: delay}, Payload: payload}, opts)
}

// ScheduleAt is Schedule with a time.
func ScheduleAt(ctx context.Context, tx Tx, queue, id string, at time.Time, payload []byte, opts ...Option) error {
	return schedule(ctx, tx, "schedule", queue, task.Spec{ID: id, When: task.At(at), Payload: payload}, opts)
}

// Replace is Schedule for an id that may exist, in any state, as when an order
// reopens. The task is armed again with a new key, and the old key gets no further attempt.
func Replace(ctx context.Context, tx Tx, queue, id string, delay time.Duration, payload []byte, opts ...Option) error {
	return schedule(ctx, tx, "replace", queue, task.Spec{ID: id, When: task.When{Delay: delay}, Payload: payload}, opts)
}

// ReplaceAt is Replace with a time.
func ReplaceAt(ctx context.Context, tx Tx, queue, id string, at time.Time, payload []byte, opts ...Option) error {
	return schedule(ctx, tx, "replace", queue, task.Spec{ID: id, When: task.At(at), Payload: payload}, opts)
}

// Reschedule moves a waiting task to the delay after this call.
func Reschedule(ctx context.Context, tx Tx, queue, id string, delay time.Duration) error {
	return insert(ctx, tx, "reschedule", queue, task.Spec{ID: id, When: task.When{Delay: delay}})
}

// RescheduleAt is Reschedule with a time.
func RescheduleAt(ctx context.Context, tx Tx, queue, id string, at time.Time) error {
	return insert(ctx, tx, "reschedule", queue, task.Spec{ID: id, When: task.At(at)})
}

// Cancel cancels a task, even one whose schedule has yet to reach delayd. It is
// applied after the commit and can lose to the timer, so the receiver must
// still check the order's state.
func Cancel(ctx context.Context, tx Tx, queue, id string) error {
	return insert(ctx, tx, "cancel", queue, task.Spec{ID: id})
}

func schedule(ctx context.Context, tx Tx, op, queue string, spec task.Spec, opts []Option) error {
	var o options
	for _, set := range opts {
		set(&o)
	}
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	spec.ContentType, spec.Traceparent = o.contentType, trace.Get("traceparent")
	return insert(ctx, tx, op, queue, spec)
}

// insert refuses at once what the relay would refuse after the commit.
func insert(ctx context.Context, tx Tx, op, queue string, spec task.Spec) error {
	if err := task.CheckQueueName("queue", queue); err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	if err := spec.Check(task.MillisOf(time.Now())); err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	var delay, dueAt any
	if spec.When.At != 0 {
		dueAt = int64(spec.When.At)
	} else if op != "cancel" {
		delay = int64(spec.When.From(0))
	}
	statement := `
		INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, due_at_ms, payload, content_type, traceparent)
		VALUES (?, ?, ?, ?, ?, ?, NULLIF(?, ''), NULLIF(?, ''))`
	var payload any = spec.Payload
	if _, ok := tx.(postgresTx); ok {
		statement, payload = pgsql.Number(statement), postgresPayload(spec.Payload)
	}
	_, err := tx.ExecContext(ctx, statement, op, queue, spec.ID, delay, dueAt, payload, spec.ContentType, spec.Traceparent)
	if pgsql.State(err) == pgsql.SyntaxError {
		err = fmt.Errorf("%w; on PostgreSQL, pass outbox.Postgres(tx)", err)
	}
	if err != nil {
		return fmt.Errorf("outbox: %s %s: %w", op, spec.ID, err)
	}
	return nil
}
