package store

import (
	"context"
	"slices"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

func (e *edit) inserts() bool { return e.old == nil }

// keepsPayload is false for a new task, a replace and an erasure, which alone write a payload.
func (e *edit) keepsPayload() bool {
	return !e.inserts() && e.old.Key == e.new.Key && !e.new.IsErased()
}

func (e *edit) size() int {
	if e.keepsPayload() {
		return len(e.history)
	}
	return len(e.history) + len(e.new.Payload)
}

// write gives each edit's row a nonce, if the row is still as the edit saw it. It returns how many were.
func (s *Store) write(ctx context.Context, edits []*edit, nonce int64) (written int, err error) {
	var updates, inserts []*edit
	for _, e := range edits {
		if e.history, e.new.Nonce = encodeHistory(e.new), nonce; e.inserts() {
			inserts = append(inserts, e)
		} else {
			updates = append(updates, e)
		}
	}
	run := func(edits []*edit, most int, statement func([]*edit) *sqldb.Statement) {
		for rows := range statements(edits, most, s.Database.MaxStatement(), (*edit).size) {
			if err != nil {
				return
			}
			var n int
			n, err = s.writeTasks(ctx, statement(rows), partsOf(rows))
			written += n
		}
	}
	run(updates, s.UpdateRows, s.update)
	run(inserts, sqldb.StatementRows, s.insert)
	return written, err
}

// insert skips the rows whose ids exist.
func (s *Store) insert(rows []*edit) *sqldb.Statement {
	q, before := new(sqldb.Statement), "INSERT INTO "+s.Tasks+" (queue_num, id, state, wake_at, token, due_at, created_at, "+
		"task_key, content_type, traceparent, history, payload) VALUES "
	for _, e := range rows {
		t := e.new
		q.Add(before).Add("(?,?,?,?,?,?,?,?,?,?,?,?)", int64(t.Queue), t.ID, int64(t.State), WakeAt(t), t.Nonce, int64(t.DueAt), int64(t.CreatedAt),
			t.Key, unless(t.ContentType, task.DefaultContentType), unless(t.Traceparent, ""), e.history, t.Payload)
		before = ","
	}
	return q.Add(s.KeepExisting("token"))
}

// updatedColumns, the state aside, are written only if some row of the batch changes them.
var updatedColumns = []struct {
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

// update skips the rows whose nonces are no longer the old ones.
func (s *Store) update(rows []*edit) *sqldb.Statement {
	q := new(sqldb.Statement).Add("UPDATE "+s.ByID+" SET token = ?", rows[0].new.Nonce)
	for _, column := range updatedColumns {
		if column.name == "state" || slices.ContainsFunc(rows, func(e *edit) bool { return column.value(e.old) != column.value(e.new) }) {
			perRow(q.Add(", "+column.name+" = "), rows, func(e *edit) any { return column.value(e.new) })
		}
	}
	perRow(q.Add(", history = "), rows, func(e *edit) any { return e.history })
	if replaced := slices.DeleteFunc(slices.Clone(rows), (*edit).keepsPayload); len(replaced) > 0 {
		// The other rows may have been read without their payloads.
		q.Add(", payload = CASE")
		for _, e := range replaced {
			q.Add(" WHEN queue_num = ? AND id = ? THEN ?", e.queue, e.id, e.new.Payload)
		}
		q.Add(" ELSE payload END")
	}
	perRow(q.WhereIn(partsOf(rows)).Add(" AND token = "), rows, func(e *edit) any { return e.old.Nonce })
	return q
}

// perRow adds an expression that yields each row's own value. Rows are sorted
// by queue and id, and it searches them by halves: a flat CASE would cost the square of the batch.
func perRow(s *sqldb.Statement, rows []*edit, value func(*edit) any) {
	const flat = 16
	first := value(rows[0])
	_, isBytes := first.([]byte) // bytes cannot be compared with ==, and hardly ever repeat
	switch {
	case len(rows) == 1, !isBytes && !slices.ContainsFunc(rows[1:], func(e *edit) bool { return value(e) != first }):
		s.Add("?", first)
	case rows[0].queue != rows[len(rows)-1].queue:
		pivot := max(rows[len(rows)/2].queue, rows[0].queue+1)
		half := slices.IndexFunc(rows, func(e *edit) bool { return e.queue >= pivot })
		perRow(s.Add("CASE WHEN queue_num < ? THEN ", pivot), rows[:half], value)
		perRow(s.Add(" ELSE "), rows[half:], value)
		s.Add(" END")
	case len(rows) <= flat:
		s.Add("CASE id")
		for _, e := range rows {
			s.Add(" WHEN ? THEN ?", e.id, value(e))
		}
		s.Add(" END")
	default:
		half := len(rows) / 2
		perRow(s.Add("CASE WHEN id < ? THEN ", rows[half].id), rows[:half], value)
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
