package store

import (
	"context"
	"slices"

	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
)

// payloadGuess is what a payload that is yet to be read counts for in a batch of sqldb.StatementBytes.
const payloadGuess = task.MaxPayload / 8

// Change asks for a change to one task.
type Change struct {
	ID    string
	Queue task.QueueNum // only ChangeAside needs it
	// Apply changes t and records that in its history with by, or leaves it alone.
	// It is called again, with a fresh t, if another write comes first.
	Apply func(t *task.Task, by task.Cause) (changed bool, err error)
	// Missing, if set, returns the row to insert when there is no such task. It too must record by.
	Missing func(queue task.QueueNum, by task.Cause) task.Task
	// Arms says that the change may make a task that waits where there was none. Bytes is then its payload's size.
	Arms  bool
	Bytes int

	Actor, Operation, Request string
	Origin                    task.Origin
}

// Changed is the result of one Change.
type Changed struct {
	Before, After *task.Task // the same task if nothing changed; Before is nil for a new task, and both are nil after an error
	Err           error
}

type pendingChange struct {
	caller context.Context
	Change
	Changed
}

type changeKey struct {
	queue   string
	columns string
}

// Change applies changes in order, sharing statements with concurrent calls.
// After an error, any of them may have been applied.
func (s *Store) Change(ctx context.Context, queue string, changes []Change, wantPayload bool) ([]Changed, error) {
	key, bytes := changeKey{queue, WithoutPayload}, 0
	if wantPayload {
		key.columns, bytes = whole, len(changes)*payloadGuess
	}
	for _, change := range changes {
		bytes += change.Bytes
	}
	return withPending(ctx, changes, func(items []*pendingChange) error { return s.changes.Do(ctx, key, items, bytes) })
}

// ChangeAside is Change for background work, which callers should not have to wait behind. Each change names its queue.
func (s *Store) ChangeAside(ctx context.Context, changes []Change) ([]Changed, error) {
	now, err := s.ReadNow(ctx)
	if err != nil {
		return nil, err
	}
	return withPending(ctx, changes, func(items []*pendingChange) error {
		return s.change(ctx, changeKey{columns: WithoutPayload}, now, items)
	})
}

func withPending(ctx context.Context, changes []Change, apply func([]*pendingChange) error) ([]Changed, error) {
	items := make([]*pendingChange, len(changes))
	for i, change := range changes {
		items[i] = &pendingChange{caller: ctx, Change: change}
	}
	if err := apply(items); err != nil {
		return nil, err
	}
	results := make([]Changed, len(items))
	for i, item := range items {
		results[i] = item.Changed
	}
	return results, nil
}

func (s *Store) flushChanges(key changeKey, items []*pendingChange) error {
	ctx := context.Background() // a batch belongs to no one caller
	change := func(q catalog.Resolved) error {
		for _, item := range items {
			item.Queue = q.Num
		}
		return s.change(ctx, key, q.Now, items)
	}
	if slices.ContainsFunc(items, func(c *pendingChange) bool { return c.Arms }) {
		return s.WhileOpen(ctx, key.queue, change)
	}
	q, err := s.Resolve(ctx, key.queue)
	if err != nil {
		return err
	}
	return change(q)
}
