package store

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

// changeRounds bounds how often a change may lose a race before it is refused.
const changeRounds = 20

// payloadGuess is what a payload of any size that is yet to be read counts for in a batch.
const payloadGuess = task.MaxPayload / 8

var (
	errContended    = task.Refuse(task.Overloaded, "the task keeps changing under this request; try again")
	errLargePayload = errors.New("the payload is too large to be read with a full batch")
)

// Change asks for a change to one task.
type Change struct {
	ID string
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
			return s.changeInLine(ctx, changeKey{queue, withoutPayload}, items, 0)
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
	return s.changes.do(ctx, key, items, bytes)
}

// ChangeAside is Change for background work, which callers should not have to wait behind.
func (s *Store) ChangeAside(ctx context.Context, queue *queue.Queue, changes []Change) ([]Changed, error) {
	return withPending(ctx, changes, func(items []*pendingChange) error {
		now, err := s.readNow(ctx)
		if err != nil {
			return err
		}
		return s.change(ctx, queue.Num, changeKey{queue: queue.Name, columns: withoutPayload}, now, items)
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
	change := func(q resolved) error { return s.change(ctx, q.num, key, q.now, items) }
	if slices.ContainsFunc(items, func(c *pendingChange) bool { return c.Arms }) {
		return s.whileOpen(ctx, key.queue, change)
	}
	q, err := s.resolve(ctx, key.queue)
	if err != nil {
		return err
	}
	return change(q)
}

// openChanges is the changes that have no result yet, by id.
type openChanges map[string][]*pendingChange

func (o openChanges) refuse(id string, err error) {
	for _, c := range o[id] {
		c.Changed = Changed{Err: err}
	}
	delete(o, id)
}

// change reads the rows, changes copies of them, and writes those back where
// the tokens have not moved. Any row in doubt goes round again.
func (s *Store) change(ctx context.Context, queue task.QueueNum, key changeKey, now task.Millis, items []*pendingChange) error {
	open := openChanges{}
	for _, item := range items {
		open[item.ID] = append(open[item.ID], item)
	}
	stranded, err := s.stranded(ctx, slices.Collect(maps.Keys(open)))
	if err != nil {
		return err
	}
	for id := range stranded {
		open.refuse(id, errStranded)
	}
	token := newToken()
	wrote := func(e task.Event) bool { return e.Write == token }

	for round, failures := 0, 0; len(open) > 0; round++ {
		if round == changeRounds {
			return errContended
		}
		rows, err := s.read(ctx, queue, slices.Collect(maps.Keys(open)), key.columns)
		if err != nil {
			return err
		}
		var swaps []Swap
		var inserts []*task.Task
		for id, changes := range open {
			row := rows[id]
			if row != nil && (row.Token == token || slices.ContainsFunc(row.History, wrote)) {
				delete(open, id) // an earlier round won, and its results stand
				continue
			}
			if row != nil && key.columns == withSmallPayload && len(row.Payload) >= smallPayload {
				open.refuse(id, errLargePayload)
				continue
			}
			switch final := applyAll(queue, key.queue, row, changes, task.Cause{At: now, Write: token}); {
			case final == row:
				delete(open, id)
			case row == nil:
				inserts = append(inserts, final)
			default:
				swaps = append(swaps, Swap{Old: row, New: final})
			}
		}

		swaps, locked, err := s.splitLocked(ctx, queue, swaps)
		if err != nil {
			return err
		}
		for _, w := range locked {
			open.refuse(w.Old.ID, errLocked)
		}

		written, err := s.swap(ctx, swaps, token)
		if err == nil {
			var inserted int
			inserted, err = s.insert(ctx, queue, inserts)
			written += inserted
		}
		if err == nil && written == len(open) {
			return nil
		}
		if err != nil {
			failures++
		}
		if failures == 2 {
			return err
		}
	}
	return nil
}

// applyAll runs one task's changes in order. It returns row itself if none changed it.
func applyAll(queue task.QueueNum, queueName string, row *task.Task, changes []*pendingChange, by task.Cause) *task.Task {
	for _, c := range changes {
		by.Actor, by.Operation, by.Request, by.Origin = c.Actor, c.Operation, c.Request, c.Origin
		c.Changed = Changed{Before: row, After: row}
		switch {
		case c.caller.Err() != nil:
			// The caller has given up, and may have asked for something else since.
			c.Changed = Changed{Err: c.caller.Err()}
		case row != nil && row.Unsupported != "":
			c.Changed = Changed{Err: unsupported(row)}
		case row != nil:
			next := *row
			if changed, err := c.Apply(&next, by); err != nil {
				c.Changed = Changed{Err: err}
			} else if changed {
				c.After, row = &next, &next
			}
		case c.Missing != nil:
			row = new(c.Missing(queue, by))
			c.After = row
		default:
			c.Err = task.NotFound(queueName, c.ID)
		}
	}
	return row
}
