package report

import (
	"context"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Group is the tasks whose ids are the same up to the first colon.
type Group struct {
	Name    string
	Overdue int64
}

// OverdueGroups returns the groups that have the most overdue tasks, among the runningWindow longest due.
// An id with no colon is a group of one, and is left out.
func (s Reader) OverdueGroups(ctx context.Context, queue task.QueueNum) (groups []Group, err error) {
	const most = 10
	query := "SELECT name, COUNT(*) FROM (SELECT SUBSTR(id, 1, INSTR(id, ':') - 1) AS name, lease_until FROM " + s.ByWake +
		" WHERE queue_num = ? AND " + sqldb.UnfinishedSQL + " AND wake_at <= ?" + firstOf(" ORDER BY state, wake_at", s.capUnless(false, runningWindow)) +
		" due WHERE lease_until = 0 AND LENGTH(name) > 0 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?"
	return sqldb.Rows(ctx, s.Reports, query, []any{queue, s.Now(), most}, func(g *Group) []any { return []any{&g.Name, &g.Overdue} })
}

// GroupsCapped reports whether so many tasks are due that OverdueGroups sees only some.
func (s Reader) GroupsCapped(b Backlog) bool {
	return b.Overdue.Capped || b.Overdue.N+b.Running.N > s.capUnless(false, runningWindow)
}
