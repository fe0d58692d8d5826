package store

import (
	"context"
	"errors"
	"slices"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
)

// payloadGuess is what a payload of any size that is yet to be read counts for in a batch.
const payloadGuess = task.MaxPayload / 8

var (
	errLargePayload = errors.New("the payload is too large to be read with a full batch")
)

// Change asks for a change to one task.
type Change struct {
	ID    string
	Queue task.QueueNum // only ChangeAcross needs it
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
	Before, After *task.Task // the same task if nothing changed; Before is nil for a new task, and both are after an error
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
	return withPending(ctx, changes, func(items []*pendingChange) error {
		if !wantPayload {
			return s.changeInLine(ctx, changeKey{queue, WithoutPayload}, items, 0)
		}
		// Most payloads are small, so a full batch can read them. The others wait again, for smaller batches.
		if err := s.changeInLine(ctx, changeKey{queue, withSmallPayload}, items, smallPayload); err != nil {
			return err
		}
		large := slices.DeleteFunc(slices.Clone(items), func(c *pendingChange) bool { return !errors.Is(c.Err, errLargePayload) })
		if len(large) == 0 {
			return nil
		}
		return s.changeInLine(ctx, changeKey{queue, whole}, large, payloadGuess)
	})
}

func (s *Store) changeInLine(ctx context.Context, key changeKey, items []*pendingChange, bytesToRead int) error {
	bytes := 0
	for _, item := range items {
		bytes += item.Bytes + bytesToRead
	}
	return s.changes.Do(ctx, key, items, bytes)
}

// ChangeAside is Change for background work, which callers should not have to wait behind.
func (s *Store) ChangeAside(ctx context.Context, queue *queue.Queue, changes []Change) ([]Changed, error) {
	return withPending(ctx, changes, func(items []*pendingChange) error {
		return s.changeAside(ctx, queue.Name, inQueue(queue.Num, items))
	})
}

// ChangeAcross is ChangeAside for tasks of any queues, which share its statements.
func (s *Store) ChangeAcross(ctx context.Context, changes []Change) ([]Changed, error) {
	return withPending(ctx, changes, func(items []*pendingChange) error { return s.changeAside(ctx, "", items) })
}

func (s *Store) changeAside(ctx context.Context, queueName string, items []*pendingChange) error {
	now, err := s.ReadNow(ctx)
	if err != nil {
		return err
	}
	return s.change(ctx, changeKey{queueName, WithoutPayload}, now, items)
}

func inQueue(queue task.QueueNum, items []*pendingChange) []*pendingChange {
	for _, item := range items {
		item.Queue = queue
	}
	return items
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
	change := func(q catalog.Resolved) error { return s.change(ctx, key, q.Now, inQueue(q.Num, items)) }
	if slices.ContainsFunc(items, func(c *pendingChange) bool { return c.Arms }) {
		return s.WhileOpen(ctx, key.queue, change)
	}
	q, err := s.Resolve(ctx, key.queue)
	if err != nil {
		return err
	}
	return change(q)
}
