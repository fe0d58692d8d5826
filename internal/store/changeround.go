package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// edit is all of a batch's changes to one task, which become one write.
type edit struct {
	taskKey
	changes  []pendingChange
	old, new *task.Task // the row, or nil, and what the changes make of it
	history  []byte     // of new, encoded
	settled  bool       // its changes have their results
}

// change applies changes to copies of their rows, and writes those back where the nonces have not moved.
// Unless every write has landed, it reads the rows and goes round again.
func (s *Store) change(ctx context.Context, queueName string, now task.Millis, items []pendingChange) error {
	open, by := editsOf(items), task.Cause{At: now, Write: sqldb.NewNonce()}
	stranded, err := s.Stranded(ctx, idsOf(open))
	if err != nil {
		return err
	}
	open = refuse(open, stranded, sqldb.ErrStranded)

	for round, failures := 0, 0; round < sqldb.ChangeRounds; round++ {
		err := s.eachRow(ctx, open, round == 0, func(e *edit, row *task.Task) {
			if e.settled = e.landed(row, by.Write); !e.settled {
				e.apply(row, queueName, by)
			}
		})
		if err == nil {
			open, err = s.withoutLocked(ctx, slices.DeleteFunc(open, func(e *edit) bool { return e.settled }))
		}
		if err != nil {
			return err
		}
		written, err := s.write(ctx, open, by.Write)
		if err != nil {
			failures++
		}
		if err == nil && written == len(open) || failures == 2 {
			return err
		}
	}
	return sqldb.ErrContended
}

// editsOf sorts by key, since batches that lock in different orders deadlock.
func editsOf(items []pendingChange) (edits []*edit) {
	slices.SortStableFunc(items, func(a, b pendingChange) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), strings.Compare(a.ID, b.ID))
	})
	for i, item := range items {
		if key := (taskKey{item.Queue, item.ID}); i == 0 || edits[len(edits)-1].taskKey != key {
			edits = append(edits, &edit{taskKey: key})
		}
		last := edits[len(edits)-1]
		last.changes = items[i-len(last.changes) : i+1]
	}
	return edits
}

func idsOf(edits []*edit) []string {
	ids := make([]string, len(edits))
	for i, e := range edits {
		ids[i] = e.id
	}
	return ids
}

func partsOf(edits []*edit) []sqldb.Part {
	return sqldb.PartsBy(edits, func(e *edit) (task.QueueNum, string) { return e.queue, e.id })
}

// refuse gives the edits of some ids an error, and returns the others.
func refuse(edits []*edit, ids map[string]bool, err error) []*edit {
	return slices.DeleteFunc(edits, func(e *edit) bool {
		if ids[e.id] {
			for _, c := range e.changes {
				*c.Changed = Changed{Err: err}
			}
		}
		return ids[e.id]
	})
}

// eachRow gives every edit its row, or nil: the one that it expects, if it may guess, or else the stored one.
func (s *Store) eachRow(ctx context.Context, edits []*edit, mayGuess bool, each func(*edit, *task.Task)) error {
	toRead := map[string][]*edit{} // by columns
	for _, e := range edits {
		switch first := e.changes[0]; {
		case mayGuess && first.guesses && len(e.changes) == 1 && !s.metLock(e.queue): // to insert an id that exists is to wait for its row's lock
			each(e, first.expected)
		case slices.ContainsFunc(e.changes, func(c pendingChange) bool { return c.WantsPayload }):
			toRead[whole] = append(toRead[whole], e)
		default:
			toRead[WithoutPayload] = append(toRead[WithoutPayload], e)
		}
	}
	for columns, most := range map[string]int{WithoutPayload: sqldb.StatementRows, whole: sqldb.StatementBytes / payloadGuess} {
		for some := range slices.Chunk(toRead[columns], most) {
			rows := make(map[taskKey]*task.Task, len(some))
			read := new(sqldb.Statement).Add("SELECT " + columns + " FROM " + s.ByID).WhereIn(partsOf(some))
			if err := s.EachTask(ctx, s.Main, read, func(t *task.Task) { rows[taskKey{t.Queue, t.ID}] = t }); err != nil {
				return err
			}
			for _, e := range some {
				each(e, rows[e.taskKey])
			}
		}
	}
	return nil
}

// landed reports whether a row shows that the write of an earlier round has committed, whatever has happened to it since.
func (e *edit) landed(row *task.Task, nonce int64) bool {
	ours := func(event task.Event) bool { return event.Write == nonce }
	switch {
	case row == nil || e.new == nil:
		return false
	case e.inserts() && !slices.ContainsFunc(e.new.History, ours):
		// A plain schedule leaves no event with the nonce, to keep rows narrow, so its key tells.
		// Two nodes that relay one outbox row offer the same key, so the time must agree too.
		return row.Key == e.new.Key && row.CreatedAt == e.new.CreatedAt
	}
	return row.Nonce == nonce || slices.ContainsFunc(row.History, ours)
}

// apply runs the changes in order. If none changes the row, the edit is settled.
func (e *edit) apply(row *task.Task, queueName string, by task.Cause) {
	e.old = row
	for _, c := range e.changes {
		by.Actor, by.Operation, by.Request, by.Origin = c.Actor, c.Operation, c.Request, c.Origin
		*c.Changed = Changed{Before: row, After: row}
		switch {
		case c.caller.Err() != nil:
			// The caller has given up, and may have asked for something else since.
			*c.Changed = Changed{Err: c.caller.Err()}
		case row != nil && row.Unsupported != "":
			*c.Changed = Changed{Err: unsupported(row)}
		case row != nil:
			next := *row
			if changed, err := c.Apply(&next, by); err != nil {
				*c.Changed = Changed{Err: err}
			} else if changed {
				c.After, row = &next, &next
			}
		case c.Missing != nil:
			row = new(c.Missing(e.queue, by))
			c.After = row
		default:
			c.Err = task.NotFound(queueName, c.ID)
		}
	}
	if e.new, e.settled = row, row == e.old; e.settled {
		e.old, e.new = nil, nil // so that a row whose payload has conflicted is not kept
	}
}

// withoutLocked refuses the edits whose rows another session has locked, and returns the others.
func (s *Store) withoutLocked(ctx context.Context, edits []*edit) (free []*edit, err error) {
	for _, part := range partsOf(edits) {
		ofQueue := edits[:len(part.IDs)]
		edits = edits[len(part.IDs):]
		locked, err := s.locked(ctx, part.Queue, idsOf(slices.DeleteFunc(slices.Clone(ofQueue), (*edit).inserts)))
		if err != nil {
			return nil, err
		}
		free = append(free, refuse(ofQueue, locked, sqldb.ErrLocked)...)
	}
	return free, nil
}
