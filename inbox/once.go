package inbox

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/conn/pgsql"
)

// recordTries bounds the deadlocks that one callback sits through.
const recordTries = 10

// failures has the error of each message that has not taken effect, by key.
type failures map[string]error

// applyFunc gives the messages of one request their effect. It is what a Handler and a BatchHandler have in common.
type applyFunc func(context.Context, []Message) failures

// oneByOne applies messages in turn, so that a queue's max_concurrency still bounds the handlers that run.
func oneByOne(handle func(context.Context, Message) error) applyFunc {
	return func(ctx context.Context, messages []Message) failures {
		failed := failures{}
		for _, m := range messages {
			err := ctx.Err()
			if err == nil {
				err = handle(ctx, m)
			}
			failed[m.Key] = err
		}
		return failed
	}
}

// singly gives each message a transaction of its own.
func (in *Inbox) singly(handle Handler) applyFunc {
	return oneByOne(func(ctx context.Context, m Message) error { return in.once(ctx, m, handle) })
}

// once runs handle unless the message's key has been committed before.
func (in *Inbox) once(ctx context.Context, m Message, handle Handler) error {
	apply := in.together(func(ctx context.Context, tx *sql.Tx, _ []Message) error { return handle(ctx, tx, m) })
	return apply(ctx, []Message{m})[m.Key]
}

// together gives the messages one transaction.
func (in *Inbox) together(handle BatchHandler) applyFunc {
	return func(ctx context.Context, messages []Message) failures {
		failed := failures{}
		in.bisect(ctx, messages, handle, failed)
		return failed
	}
}

// bisect applies the messages whose keys are new. If handle fails, it tries each half, until an error has one message to blame.
func (in *Inbox) bisect(ctx context.Context, messages []Message, handle BatchHandler, failed failures) {
	now := time.Now().UnixMilli()
	tx, fresh, err := in.record(ctx, messages, now)
	if tx != nil {
		err = in.commit(ctx, tx, fresh, now, handle)
		if half := len(fresh) / 2; err != nil && half > 0 {
			in.bisect(ctx, fresh[:half], handle, failed)
			in.bisect(ctx, fresh[half:], handle, failed)
			return
		}
	}
	if err != nil {
		for _, m := range fresh {
			failed[m.Key] = err
		}
	}
}

func (in *Inbox) commit(ctx context.Context, tx *sql.Tx, messages []Message, recordedAt int64, handle BatchHandler) error {
	defer func() { _ = tx.Rollback() }()
	// The handler may sort or filter what it is given.
	if err := handle(ctx, tx, slices.Clone(messages)); err != nil {
		return err
	}
	if err := in.requireRecorded(ctx, tx, messages[0].Key, recordedAt); err != nil {
		return err
	}
	return tx.Commit()
}

// requireRecorded fails if tx no longer has its keys. A deadlock rolls back the whole transaction, and if
// the handler went on after it, Commit would still succeed. The time tells this row from a duplicate's.
func (in *Inbox) requireRecorded(ctx context.Context, tx *sql.Tx, key string, at int64) error {
	var found bool
	err := tx.QueryRowContext(ctx,
		in.bind(`SELECT 1 FROM delayd_inbox WHERE consumer = ? AND idempotency_key = ? AND received_at_ms = ?`), in.config.Consumer, key, at).Scan(&found)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return errors.New("inbox: the transaction was rolled back while the handler ran, as by a deadlock; let the handler return that error")
	case err != nil:
		return fmt.Errorf("inbox: check the key before the commit: %w", err)
	}
	return nil
}

// record returns the messages that are not known to be duplicates, and a
// transaction that holds their keys. If there are none, or on an error, tx is nil.
//
// The INSERT waits for any open transaction that has one of the keys, and takes them
// in order, so that two batches that overlap do not wait for each other. Why it
// failed is learnt by looking, because each driver words its errors differently.
// If no key is there, the holder rolled back and this transaction lost the
// deadlock that MySQL then has among the waiters: it lines up again.
// So does one that loses a deadlock while it looks.
func (in *Inbox) record(ctx context.Context, messages []Message, now int64) (tx *sql.Tx, fresh []Message, err error) {
	fresh = distinct(messages)
	for tries := 0; len(fresh) > 0; {
		if tx, err = in.db.BeginTx(ctx, &sql.TxOptions{Isolation: in.config.Isolation}); err != nil {
			return nil, fresh, fmt.Errorf("inbox: begin: %w", err)
		}
		keys := sortedKeys(fresh)
		insertErr := in.insert(ctx, tx, keys, now)
		if insertErr == nil {
			return tx, fresh, nil
		}
		_ = tx.Rollback()

		seen, err := in.committed(ctx, keys)
		if pgsql.State(err) == pgsql.SyntaxError {
			return nil, fresh, fmt.Errorf("inbox: %w; on PostgreSQL, set Config.Postgres", err)
		} else if err != nil {
			err = fmt.Errorf("inbox: read delayd_inbox (`delayd inbox schema` prints its DDL): %w", err)
		}
		fresh = slices.DeleteFunc(fresh, func(m Message) bool { return seen[m.Key] })
		if len(fresh) == len(keys) {
			tries++
		}
		if tries == recordTries {
			return nil, fresh, cmp.Or(err, fmt.Errorf("inbox: record the key: %w", insertErr))
		}
	}
	return nil, nil, nil
}

// distinct returns the first message of each key. A worker has two if it leases again a task whose lease it has lost.
func distinct(messages []Message) []Message {
	met := make(map[string]bool, len(messages))
	return slices.DeleteFunc(slices.Clone(messages), func(m Message) bool {
		again := met[m.Key]
		met[m.Key] = true
		return again
	})
}

func sortedKeys(messages []Message) []string {
	keys := make([]string, len(messages))
	for i, m := range messages {
		keys[i] = m.Key
	}
	slices.Sort(keys)
	return keys
}

func (in *Inbox) insert(ctx context.Context, tx *sql.Tx, keys []string, at int64) error {
	var consumer, now any = in.config.Consumer, at
	values := make([]any, 0, 3*len(keys))
	for _, key := range keys {
		values = append(values, consumer, key, now)
	}
	_, err := tx.ExecContext(ctx,
		in.bind(`INSERT INTO delayd_inbox (consumer, idempotency_key, received_at_ms) VALUES (?, ?, ?)`+strings.Repeat(`, (?, ?, ?)`, len(keys)-1)), values...)
	return err
}

// committed returns those of the keys that the table has. The read locks, so that at no isolation level does it
// count a key that may yet be rolled back. MySQL and MariaDB obey the /*! comment, and the others, which need no lock, skip it.
func (in *Inbox) committed(ctx context.Context, keys []string) (map[string]bool, error) {
	values := []any{in.config.Consumer}
	for _, key := range keys {
		values = append(values, key)
	}
	rows, err := in.db.QueryContext(ctx,
		in.bind(`SELECT idempotency_key FROM delayd_inbox WHERE consumer = ? AND idempotency_key IN (?`+strings.Repeat(`, ?`, len(keys)-1)+`) /*! LOCK IN SHARE MODE */`),
		values...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	seen := map[string]bool{}
	for rows.Next() {
		var key string
		if err := rows.Scan(&key); err != nil {
			return nil, err
		}
		seen[key] = true
	}
	return seen, rows.Err()
}
