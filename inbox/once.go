package inbox

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"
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
	tx, fresh, err := in.record(ctx, messages)
	if tx != nil {
		err = commit(ctx, tx, fresh, handle)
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

func commit(ctx context.Context, tx *sql.Tx, messages []Message, handle BatchHandler) error {
	defer func() { _ = tx.Rollback() }()
	// The handler may sort or filter what it is given.
	if err := handle(ctx, tx, slices.Clone(messages)); err != nil {
		return err
	}
	return tx.Commit()
}

// record returns the messages that are not known to be duplicates, and a
// transaction that holds their keys. If there are none, or on an error, tx is nil.
//
// The INSERT waits for any open transaction that has one of the keys, and takes them
// in order, so that two batches that overlap do not wait for each other. Why it
// failed is learnt by looking, because each driver words its errors differently.
// If no key is there, the holder rolled back and this transaction lost the
// deadlock that MySQL then has among the waiters: it lines up again.
func (in *Inbox) record(ctx context.Context, messages []Message) (tx *sql.Tx, fresh []Message, err error) {
	fresh = distinct(messages)
	for tries := 0; len(fresh) > 0; {
		if tx, err = in.db.BeginTx(ctx, &sql.TxOptions{Isolation: in.config.Isolation}); err != nil {
			return nil, fresh, fmt.Errorf("inbox: begin: %w", err)
		}
		keys := sortedKeys(fresh)
		insertErr := in.insert(ctx, tx, keys)
		if insertErr == nil {
			return tx, fresh, nil
		}
		_ = tx.Rollback()

		seen, err := in.committed(ctx, keys)
		if err != nil {
			return nil, fresh, fmt.Errorf("inbox: read delayd_inbox (`delayd inbox schema` prints its DDL): %w", err)
		}
		fresh = slices.DeleteFunc(fresh, func(m Message) bool { return seen[m.Key] })
		if len(fresh) == len(keys) {
			tries++
		}
		if tries == recordTries {
			return nil, fresh, fmt.Errorf("inbox: record the key: %w", insertErr)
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

func (in *Inbox) insert(ctx context.Context, tx *sql.Tx, keys []string) error {
	var consumer, now any = in.config.Consumer, time.Now().UnixMilli()
	values := make([]any, 0, 3*len(keys))
	for _, key := range keys {
		values = append(values, consumer, key, now)
	}
	_, err := tx.ExecContext(ctx,
		`INSERT INTO delayd_inbox (consumer, idempotency_key, received_at_ms) VALUES (?, ?, ?)`+strings.Repeat(`, (?, ?, ?)`, len(keys)-1), values...)
	return err
}

// committed returns those of the keys that the table has.
func (in *Inbox) committed(ctx context.Context, keys []string) (map[string]bool, error) {
	values := []any{in.config.Consumer}
	for _, key := range keys {
		values = append(values, key)
	}
	rows, err := in.db.QueryContext(ctx,
		`SELECT idempotency_key FROM delayd_inbox WHERE consumer = ? AND idempotency_key IN (?`+strings.Repeat(`, ?`, len(keys)-1)+`)`, values...)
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
