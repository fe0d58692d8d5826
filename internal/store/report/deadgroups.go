package report

import (
	"context"
	"database/sql"
	"slices"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// DeadGroup is the dead tasks that share a cause.
type DeadGroup struct {
	LastError, ExampleID string // as a filter, LastError selects the group
	Count                int64
	Latest               task.Millis
}

// DeadGroups returns the largest groups among the latest dead tasks, and whether there are older ones.
func (s Reader) DeadGroups(ctx context.Context, queue task.QueueNum) (groups []DeadGroup, capped bool, err error) {
	const most = 100
	latest := min(50_000, s.MostRows-1)
	q := new(sqldb.Statement).Add("SELECT COALESCE(last_error, ''), SUBSTR(rest, 1, INSTR(rest, ?) - 1) AS gist, MIN(id), COUNT(*), MAX(wake_at)", []byte(`"`))
	historyHolds(q.Add(" FROM (SELECT last_error, id, wake_at, CASE WHEN "), gistField)
	q.Add(" THEN SUBSTR(history, INSTR(history, ?) + ?, 256) END AS rest", []byte(gistField), len(gistField))
	q.Add(" FROM "+s.ByWake+" WHERE queue_num = ? AND state = ? ORDER BY wake_at DESC LIMIT ?) dead", queue, task.Dead, latest)
	q.Add(" GROUP BY 1, 2 ORDER BY 4 DESC, 1, 2 LIMIT ?", most)
	var gists, split []string // split is the errors that a gist divides
	err = s.Reports.Query(ctx, q.String(), q.Args, func(rows *sql.Rows) error {
		var g DeadGroup
		var gist sql.NullString
		err := rows.Scan(&g.LastError, &gist, &g.ExampleID, &g.Count, &g.Latest)
		groups, gists = append(groups, g), append(gists, gist.String)
		if gist.String != "" {
			split = append(split, g.LastError)
		}
		return err
	})
	if err != nil {
		return nil, false, err
	}
	for i, g := range groups {
		// An error alone selects all of its groups, so it names one only where there is no other.
		if g.LastError != "" && (len(groups) == most || slices.Contains(split, g.LastError)) {
			groups[i].LastError = task.GroupName(g.LastError, gists[i])
		}
	}
	dead, err := s.countState(ctx, queue, task.Dead, task.Forever, latest+1)
	return groups, dead.Capped, err
}
