package store

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
)

// payloadGuess is what a payload that is yet to be read counts for in a batch of sqldb.StatementBytes.
const payloadGuess = task.MaxPayload / 8

// Change asks for a change to one task. Every write but a claim and a delete is one.
type Change struct {
	ID    string
	Queue task.QueueNum // Store.Change fills it in
	// Apply changes t and records that in its history with by, or leaves it alone.
	// It is called again, with a fresh t, if another write comes first.
	Apply func(t *task.Task, by task.Cause) (changed bool, err error)
	// Missing, if set, returns the row to insert when there is no such task.
	Missing func(queue task.QueueNum, by task.Cause) task.Task
	// WantsPayload has the task's payload read with it.
	WantsPayload bool
	// Arms says that the change may make a task that waits where there was none. Bytes is then its payload's size.
	Arms  bool
	Bytes int

	Actor, Operation, Request string
	Origin                    task.Origin

	// A change that expects a row, or with nil none, is written without a read first. A wrong guess only costs a round.
	guesses  bool
	expected *task.Task
}

// Scheduling is the change that a spec asks for.
func Scheduling(spec *task.Spec) Change {
	if spec.Key == "" {
		spec.Key = rand.Text() // now, so that every round offers the same one
	}
	c := Change{ID: spec.ID, Request: spec.RequestID, Origin: spec.Origin, Arms: true, Bytes: len(spec.Payload)}
	if spec.IfExists == task.Replace {
		c.Missing = func(queue task.QueueNum, by task.Cause) task.Task { return task.Create(queue, spec, by) }
		c.Apply = func(t *task.Task, by task.Cause) (bool, error) { return t.Replace(spec, by), nil }
		return c
	}
	c.guesses, c.WantsPayload = true, true // the id is most likely new; if not, the payloads are compared
	c.Missing = func(queue task.QueueNum, by task.Cause) task.Task { return task.New(queue, *spec, by.At) }
	c.Apply = func(t *task.Task, _ task.Cause) (bool, error) { return false, t.Refuses(spec) }
	return c
}

// Ending is the change that ends a claimed task's attempt. It does nothing once that attempt is no longer the current one.
func Ending(claimed *task.Task, end func(*task.Task)) Change {
	return Change{Queue: claimed.Queue, ID: claimed.ID, guesses: true, expected: claimed, Apply: func(t *task.Task, _ task.Cause) (bool, error) {
		current := t.Key == claimed.Key && t.State == task.Running && t.Attempts == claimed.Attempts && t.StartedAt == claimed.StartedAt
		if current {
			end(t)
		}
		return current, nil
	}}
}

// Changed is the result of one Change.
type Changed struct {
	Before, After *task.Task // the same task if nothing changed; Before is nil for a new task, and both are nil after an error
	Err           error
}

// Wrote reports whether the change created or changed its task.
func (c Changed) Wrote() bool { return c.After != c.Before }

type pendingChange struct {
	caller context.Context
	*Change
	*Changed
}

func (c pendingChange) expectsNoRow() bool { return c.guesses && c.expected == nil }

// Change applies a caller's changes in order, sharing statements with concurrent calls.
// After an error, any of them may have been applied.
func (s *Store) Change(ctx context.Context, queue string, changes []Change) ([]Changed, error) {
	return withPending(ctx, changes, func(items []pendingChange) error {
		line, bytes := &s.inserts, 0
		for _, item := range items {
			if bytes += item.Bytes; item.expectsNoRow() {
				continue
			}
			if line = &s.changes; item.WantsPayload {
				bytes += payloadGuess
			}
		}
		return line.Do(ctx, queue, items, bytes)
	})
}

func (s *Store) flushChanges(queue string, items []pendingChange) error {
	ctx := context.Background() // a batch belongs to no one caller
	change := func(q catalog.Resolved) error {
		for _, item := range items {
			item.Queue = q.Num
		}
		return s.change(ctx, queue, q.Now, items)
	}
	if slices.ContainsFunc(items, func(c pendingChange) bool { return c.Arms }) {
		return s.WhileOpen(ctx, queue, change)
	}
	q, err := s.Resolve(ctx, queue)
	if err != nil {
		return err
	}
	return change(q)
}

// ChangeAside is Change for background work, which callers should not have to wait behind. Each change names its queue.
func (s *Store) ChangeAside(ctx context.Context, changes []Change) ([]Changed, error) {
	return withPending(ctx, changes, func(items []pendingChange) error {
		now, err := s.ReadNow(ctx)
		if err != nil {
			return err
		}
		return s.change(ctx, "", now, items)
	})
}

// Record writes one queue's Endings, in a statement with the others that are waiting. It is safe to call again after an error.
func (s *Store) Record(ctx context.Context, ends []Change) ([]Changed, error) {
	return withPending(ctx, ends, func(items []pendingChange) error {
		if queue := ends[0].Queue; !s.mayShare(queue) {
			return s.together.apart.Do(ctx, queue, items, 0)
		}
		return s.together.records.Do(ctx, struct{}{}, items, 0)
	})
}

func withPending(ctx context.Context, changes []Change, apply func([]pendingChange) error) ([]Changed, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	items, results := make([]pendingChange, len(changes)), make([]Changed, len(changes))
	for i := range changes {
		items[i] = pendingChange{ctx, &changes[i], &results[i]}
	}
	if err := apply(items); err != nil {
		return nil, err
	}
	return results, nil
}
