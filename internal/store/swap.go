package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Swap replaces a task as it was read with a changed copy.
type Swap struct {
	Old, New *task.Task
	// Again, if set, is the change that made New. Record repeats it if the row has
	// changed while its attempt ran on, as when an outbox has moved its deadline.
	Again   func(*task.Task)
	history []byte
}

// keepsPayload is false for a replace and for an erasure, which alone write a payload.
func (w Swap) keepsPayload() bool { return w.Old.Key == w.New.Key && !w.New.IsErased() }

func (w Swap) size() int {
	if w.keepsPayload() {
		return len(w.history)
	}
	return len(w.history) + len(w.New.Payload)
}

// Record writes the ends of attempts. An attempt that is no longer the task's
// current one writes nothing, so it is safe to call again after an error. It
// returns the ends that must wait, because another session has locked their rows.
func (s *Store) Record(ctx context.Context, queue task.QueueNum, ends []Swap) (locked []Swap, err error) {
	free, locked, err := s.splitLocked(ctx, queue, ends)
	switch {
	case err != nil:
		return nil, err
	case s.mayShare(queue, len(free)):
		return locked, s.together.records.Do(ctx, struct{}{}, free, 0)
	default:
		return locked, s.record(ctx, free)
	}
}

func (s *Store) record(ctx context.Context, ends []Swap) error {
	for range sqldb.ChangeRounds {
		written, err := s.swap(ctx, ends, sqldb.NewNonce())
		if err != nil || written == len(ends) {
			return err
		}
		if ends, err = s.stillRunning(ctx, ends); err != nil {
			return err
		}
	}
	return sqldb.ErrContended
}

// stillRunning returns the ends whose attempts are still current, made again from their rows as they now are.
func (s *Store) stillRunning(ctx context.Context, ends []Swap) (again []Swap, err error) {
	for batch := range slices.Chunk(ends, sqldb.StatementRows) {
		running := map[taskKey]*task.Task{}
		q := new(sqldb.Statement).Add("SELECT " + WithoutPayload + " FROM " + s.ByID).WhereIn(partsOf(batch)).Add(" AND lease_until > 0")
		if err := s.EachTask(ctx, s.Main, q, func(t *task.Task) { running[taskKey{t.Queue, t.ID}] = t }); err != nil {
			return nil, err
		}
		for _, w := range batch {
			row := running[taskKey{w.Old.Queue, w.Old.ID}]
			if row != nil && w.Again != nil && row.Unsupported == "" && row.Key == w.Old.Key && row.Receipt() == w.Old.Receipt() {
				w.Old, w.New = row, new(*row)
				w.Again(w.New)
				again = append(again, w)
			}
		}
	}
	return again, nil
}

func (s *Store) splitLocked(ctx context.Context, queue task.QueueNum, swaps []Swap) (free, locked []Swap, err error) {
	if len(swaps) == 0 {
		return nil, nil, nil
	}
	isLocked, err := s.locked(ctx, queue, partsOf(swaps)[0].IDs)
	for _, w := range swaps {
		if isLocked[w.Old.ID] {
			locked = append(locked, w)
		} else {
			free = append(free, w)
		}
	}
	return free, locked, err
}

func partsOf(swaps []Swap) []sqldb.Part {
	return sqldb.PartsBy(swaps, func(w Swap) (task.QueueNum, string) { return w.Old.Queue, w.Old.ID })
}

// swappedColumns, the state aside, are written only if some row of the batch changes them.
var swappedColumns = []struct {
	name  string
	value func(*task.Task) any
}{
	{"state", func(t *task.Task) any { return int64(task.StoredState(t)) }},
	{"started_at", func(t *task.Task) any { return int64(t.StartedAt) }},
	{"lease_until", func(t *task.Task) any { return int64(t.LeaseUntil) }},
	{"wake_at", func(t *task.Task) any { return WakeAt(t) }},
	{"due_at", func(t *task.Task) any { return int64(t.DueAt) }},
	{"failures", func(t *task.Task) any { return int64(t.Failures) }},
	{"last_error", func(t *task.Task) any { return unless(t.LastError, "") }},
	{"attempts", func(t *task.Task) any { return int64(t.Attempts) }},
	{"created_at", func(t *task.Task) any { return int64(t.CreatedAt) }},
	{"task_key", func(t *task.Task) any { return t.Key }},
	{"content_type", func(t *task.Task) any { return unless(t.ContentType, task.DefaultContentType) }},
	{"traceparent", func(t *task.Task) any { return unless(t.Traceparent, "") }},
}

// swap writes each row whose nonce is still the old one, and returns how many those were.
func (s *Store) swap(ctx context.Context, swaps []Swap, nonce int64) (written int, err error) {
	// Of two attempts at one task, only the later can still be the current one.
	swaps = slices.Clone(swaps)
	slices.SortFunc(swaps, func(a, b Swap) int {
		if order := cmp.Or(cmp.Compare(a.Old.Queue, b.Old.Queue), strings.Compare(a.Old.ID, b.Old.ID)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(b.Old.StartedAt, a.Old.StartedAt), b.Old.Attempts-a.Old.Attempts)
	})
	swaps = slices.CompactFunc(swaps, func(a, b Swap) bool { return a.Old.Queue == b.Old.Queue && a.Old.ID == b.Old.ID })
	for i := range swaps {
		swaps[i].history = encodeHistory(swaps[i].New)
	}

	for rows := range statements(swaps, s.SwapRows, s.Database.MaxStatement(), Swap.size) {
		parts := partsOf(rows)
		q := new(sqldb.Statement).Add("UPDATE "+s.ByID+" SET token = ?", nonce)
		for _, column := range swappedColumns {
			if column.name == "state" || slices.ContainsFunc(rows, func(w Swap) bool { return column.value(w.Old) != column.value(w.New) }) {
				perRow(q.Add(", "+column.name+" = "), rows, func(w Swap) any { return column.value(w.New) })
			}
		}
		perRow(q.Add(", history = "), rows, func(w Swap) any { return w.history })
		if replaced := slices.DeleteFunc(slices.Clone(rows), Swap.keepsPayload); len(replaced) > 0 {
			// The other rows may have been read without their payloads.
			q.Add(", payload = CASE")
			for _, w := range replaced {
				q.Add(" WHEN queue_num = ? AND id = ? THEN ?", w.Old.Queue, w.Old.ID, w.New.Payload)
			}
			q.Add(" ELSE payload END")
		}
		perRow(q.WhereIn(parts).Add(" AND token = "), rows, func(w Swap) any { return w.Old.Nonce })
		n, err := s.writeTasks(ctx, q, parts)
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

// perRow adds an expression that yields each row's own value. Rows are sorted
// by queue and id, and it searches them by halves: a flat CASE would cost the square of the batch.
func perRow(s *sqldb.Statement, rows []Swap, value func(Swap) any) {
	const flat = 16
	first := value(rows[0])
	_, isBytes := first.([]byte) // bytes cannot be compared with ==, and hardly ever repeat
	switch {
	case len(rows) == 1, !isBytes && !slices.ContainsFunc(rows[1:], func(w Swap) bool { return value(w) != first }):
		s.Add("?", first)
	case rows[0].Old.Queue != rows[len(rows)-1].Old.Queue:
		pivot := max(rows[len(rows)/2].Old.Queue, rows[0].Old.Queue+1)
		half := slices.IndexFunc(rows, func(w Swap) bool { return w.Old.Queue >= pivot })
		perRow(s.Add("CASE WHEN queue_num < ? THEN ", pivot), rows[:half], value)
		perRow(s.Add(" ELSE "), rows[half:], value)
		s.Add(" END")
	case len(rows) <= flat:
		s.Add("CASE id")
		for _, w := range rows {
			s.Add(" WHEN ? THEN ?", w.Old.ID, value(w))
		}
		s.Add(" END")
	default:
		half := len(rows) / 2
		perRow(s.Add("CASE WHEN id < ? THEN ", rows[half].Old.ID), rows[:half], value)
		perRow(s.Add(" ELSE "), rows[half:], value)
		s.Add(" END")
	}
}

// DeleteTasks deletes those of the tasks that meet a condition and are not locked.
func (s *Store) DeleteTasks(ctx context.Context, queue task.QueueNum, ids []string, condition string, args ...any) (int, error) {
	ids, err := s.unlocked(ctx, queue, ids)
	if len(ids) == 0 {
		return 0, err
	}
	parts := []sqldb.Part{{Queue: queue, IDs: ids}}
	return s.writeTasks(ctx, new(sqldb.Statement).Add(s.DeleteByID).WhereIn(parts).Add(condition, args...), parts)
}
