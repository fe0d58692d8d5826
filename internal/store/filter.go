package store

import (
	"cmp"

	"github.com/delayd/delayd/internal/task"
)

// These find a field of an event in a history's JSON. Inside a string, the quotes would be escaped.
const (
	gistField      = `"why":"`
	operationField = `"op":"`
)

// filtered adds a WHERE for a queue's tasks that meet a filter, after an id.
func (s *Store) filtered(q *statement, queue task.QueueNum, f task.Filter, after string) *statement {
	after = max(after, justBefore(f.IDPrefix))
	q.add(" WHERE queue_num = ? AND id > ?", queue, after)
	if f.IDPrefix != "" {
		q.add(" AND id < ?", f.IDPrefix+"\x7f")
	}
	return s.meets(q.add(" AND "), f)
}

// justBefore returns what sorts right below every id with a prefix. Ids are ASCII below DEL.
func justBefore(prefix string) string {
	if prefix == "" {
		return ""
	}
	return prefix[:len(prefix)-1] + string(prefix[len(prefix)-1]-1) + "\x7f"
}

// meets adds the SQL twin of task.Filter.Matches, but for the prefix.
func (s *Store) meets(q *statement, f task.Filter) *statement {
	q.add("(1 = 1")
	if len(f.States) > 0 {
		s.inStates(q.add(" AND "), f.States)
	}
	if f.IDContains != "" {
		q.add(" AND INSTR(LOWER(CAST(id AS CHAR)), ?) > 0", f.IDContains)
	}
	if f.DueFrom != 0 {
		q.add(" AND due_at >= ?", f.DueFrom)
	}
	if f.DueBefore != 0 {
		q.add(" AND due_at > 0 AND due_at < ?", f.DueBefore)
	}
	if f.BoundsFinish() {
		s.inStates(q.add(" AND "), finishedStates)
		q.add(" AND wake_at >= ? AND wake_at < ?", f.FinishedFrom, cmp.Or(f.FinishedBefore, task.Forever))
	}
	if f.CreatedBy != 0 {
		q.add(" AND created_at <= ?", f.CreatedBy)
	}
	if f.LastError != "" {
		q.add(" AND ").hasError(f.LastError)
	}
	if f.ChangedBy != "" {
		q.add(" AND ").historyHolds(operationField + f.ChangedBy + `"`)
	}
	return q.add(")")
}

func (s *Store) inStates(q *statement, states []task.State) {
	before := "("
	for _, state := range states {
		q.add(before)
		before = " OR "
		switch state {
		case task.Running:
			q.add(unfinishedSQL + " AND wake_at <= " + s.taskNow() + " AND lease_until > 0")
		case task.Retrying:
			q.add("state IN (?, ?) AND lease_until = 0", state, Parked)
		case task.Scheduled:
			q.add("state = ? AND lease_until = 0", state)
		default:
			q.add("state = ?", state)
		}
	}
	q.add(")")
}

// hasError takes a last error, or the name of a group.
func (s *statement) hasError(text string) {
	s.add("(last_error = ?", text)
	lastError, gist, isGroup := task.SplitGroupName(text)
	switch {
	case isGroup && gist == "":
		s.add(" OR last_error = ? AND NOT ", lastError).historyHolds(gistField)
	case isGroup:
		s.add(" OR last_error = ? AND ", lastError).historyHolds(gistField + gist + `"`)
	}
	s.add(")")
}

func (s *statement) historyHolds(text string) {
	s.add("(COALESCE(INSTR(history, ?), 0) > 0)", []byte(text))
}
