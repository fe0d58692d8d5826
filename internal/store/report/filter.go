package report

import (
	"cmp"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// These find a field of an event in a history's JSON. Inside a string, the quotes would be escaped.
const (
	gistField      = `"why":"`
	operationField = `"op":"`
)

// filtered adds a WHERE for a queue's tasks that meet a filter, after an id.
func (s Reader) filtered(q *sqldb.Statement, queue task.QueueNum, f task.Filter, after string) *sqldb.Statement {
	after = max(after, justBefore(f.IDPrefix))
	q.Add(" WHERE queue_num = ? AND id > ?", queue, after)
	if f.IDPrefix != "" {
		q.Add(" AND id < ?", f.IDPrefix+"\x7f")
	}
	return s.meets(q.Add(" AND "), f)
}

// justBefore returns what sorts right below every id with a prefix. Ids are ASCII below DEL.
func justBefore(prefix string) string {
	if prefix == "" {
		return ""
	}
	return prefix[:len(prefix)-1] + string(prefix[len(prefix)-1]-1) + "\x7f"
}

// meets adds the SQL twin of task.Filter.Matches, but for the prefix.
func (s Reader) meets(q *sqldb.Statement, f task.Filter) *sqldb.Statement {
	q.Add("(1 = 1")
	if len(f.States) > 0 {
		s.inStates(q.Add(" AND "), f.States)
	}
	if f.IDContains != "" {
		q.Add(" AND INSTR(LOWER(CAST(id AS CHAR)), ?) > 0", f.IDContains)
	}
	if f.DueFrom != 0 {
		q.Add(" AND due_at >= ?", f.DueFrom)
	}
	if f.DueBefore != 0 {
		q.Add(" AND due_at > 0 AND due_at < ?", f.DueBefore)
	}
	if f.BoundsFinish() {
		s.inStates(q.Add(" AND "), finishedStates)
		q.Add(" AND wake_at >= ? AND wake_at < ?", f.FinishedFrom, cmp.Or(f.FinishedBefore, task.Forever))
	}
	if f.CreatedBy != 0 {
		q.Add(" AND created_at <= ?", f.CreatedBy)
	}
	if f.LastError != "" {
		hasError(q.Add(" AND "), f.LastError)
	}
	if f.ChangedBy != "" {
		historyHolds(q.Add(" AND "), operationField+f.ChangedBy+`"`)
	}
	return q.Add(")")
}

func (s Reader) inStates(q *sqldb.Statement, states []task.State) {
	before := "("
	for _, state := range states {
		q.Add(before)
		before = " OR "
		switch state {
		case task.Running:
			q.Add(sqldb.UnfinishedSQL + " AND wake_at <= " + s.TaskNow() + " AND lease_until > 0")
		case task.Retrying:
			q.Add("state IN (?, ?) AND lease_until = 0", state, task.Parked)
		case task.Scheduled:
			q.Add("state = ? AND lease_until = 0", state)
		default:
			q.Add("state = ?", state)
		}
	}
	q.Add(")")
}

// hasError takes a last error, or the name of a group.
func hasError(s *sqldb.Statement, text string) {
	s.Add("(last_error = ?", text)
	lastError, gist, isGroup := task.SplitGroupName(text)
	switch {
	case isGroup && gist == "":
		historyHolds(s.Add(" OR last_error = ? AND NOT ", lastError), gistField)
	case isGroup:
		historyHolds(s.Add(" OR last_error = ? AND ", lastError), gistField+gist+`"`)
	}
	s.Add(")")
}

func historyHolds(s *sqldb.Statement, text string) {
	s.Add("(COALESCE(INSTR(history, ?), 0) > 0)", []byte(text))
}
