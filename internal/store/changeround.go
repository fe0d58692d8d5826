package store

import (
	"context"
	"maps"
	"slices"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// openChanges is the changes that have no result yet, by task.
type openChanges map[taskKey][]*pendingChange

func (o openChanges) parts() []sqldb.Part {
	return sqldb.PartsBy(slices.Collect(maps.Keys(o)), taskKey.split)
}

func (k taskKey) split() (task.QueueNum, string) { return k.queue, k.id }

func (o openChanges) refuse(id taskKey, err error) {
	for _, c := range o[id] {
		c.Changed = Changed{Err: err}
	}
	delete(o, id)
}

// change reads the rows, changes copies of them, and writes those back where
// the nonces have not moved. Any row in doubt goes round again.
func (s *Store) change(ctx context.Context, key changeKey, now task.Millis, items []*pendingChange) error {
	open, ids := openChanges{}, make([]string, len(items))
	for i, item := range items {
		id := taskKey{item.Queue, item.ID}
		open[id], ids[i] = append(open[id], item), item.ID
	}
	stranded, err := s.Stranded(ctx, ids)
	if err != nil {
		return err
	}
	for id := range open {
		if stranded[id.id] {
			open.refuse(id, sqldb.ErrStranded)
		}
	}
	nonce := sqldb.NewNonce()
	wrote := func(e task.Event) bool { return e.Write == nonce }

	for round, failures := 0, 0; len(open) > 0; round++ {
		if round == sqldb.ChangeRounds {
			return sqldb.ErrContended
		}
		rows := make(map[taskKey]*task.Task, len(open))
		read := new(sqldb.Statement).Add("SELECT " + key.columns + " FROM " + s.ByID).WhereIn(open.parts())
		if err := s.EachTask(ctx, s.Main, read, func(t *task.Task) { rows[taskKey{t.Queue, t.ID}] = t }); err != nil {
			return err
		}
		byQueue := map[task.QueueNum][]Swap{}
		var inserts []*task.Task
		for id, changes := range open {
			row := rows[id]
			if row != nil && (row.Nonce == nonce || slices.ContainsFunc(row.History, wrote)) {
				delete(open, id) // an earlier round won, and its results stand
				continue
			}
			switch final := applyAll(id.queue, key.queue, row, changes, task.Cause{At: now, Write: nonce}); {
			case final == row:
				delete(open, id)
			case row == nil:
				inserts = append(inserts, final)
			default:
				byQueue[id.queue] = append(byQueue[id.queue], Swap{Old: row, New: final})
			}
		}

		var swaps []Swap
		for queue, wanted := range byQueue {
			free, locked, err := s.splitLocked(ctx, queue, wanted)
			if err != nil {
				return err
			}
			for _, w := range locked {
				open.refuse(taskKey{queue, w.Old.ID}, sqldb.ErrLocked)
			}
			swaps = append(swaps, free...)
		}

		written, err := s.swap(ctx, swaps, nonce)
		if err == nil {
			var inserted int
			inserted, err = s.insert(ctx, inserts)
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
