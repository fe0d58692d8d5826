package sqldb

import (
	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/task"
)

const Unlimited = 1 << 62

// dialect is all that differs between MySQL (or MariaDB) and SQLite.
type dialect struct {
	NowSQL  string // the store's clock, rounded down
	NoTable string // ends a query that needs none
	Writers int    // connections that can usefully write at once
	// UpdateRows is how many rows one UPDATE gives values of their own. SQLite
	// takes time to compile it that grows with their square.
	UpdateRows int
	MostRows   int64 // that one statement can count or sort, where it stops at a limit
	// The task table, with the index to use. The planner is never left to choose:
	// its choice sets the order of locks, and flips with the table's statistics.
	ByID, ByWake string
	Tasks        string // with no index
	DeleteByID   string
	// The table of recurring schedules, likewise.
	SchedulesByName, SchedulesByWake, SchedulesByMade string
	// KeepExisting makes an INSERT skip duplicates, and hide no other error.
	KeepExisting func(column string) string
	// after is a condition for rows after a cursor, that the wake index can seek.
	after func(task.Cursor) (string, []any)
	// edges selects the first and last wake time of each state of some queues, by seeking in the index.
	edges func(byWake, queues string) string
}

func dialectOf(database *dburl.Database) dialect {
	if database.SQLite {
		return dialect{
			NowSQL: database.NowSQL(), Writers: 1, UpdateRows: 100, MostRows: Unlimited, Tasks: "delayd_tasks",
			ByID:            "delayd_tasks INDEXED BY delayd_tasks_id",
			ByWake:          "delayd_tasks INDEXED BY delayd_tasks_wake",
			DeleteByID:      "DELETE FROM delayd_tasks INDEXED BY delayd_tasks_id",
			KeepExisting:    func(string) string { return " ON CONFLICT DO NOTHING" },
			SchedulesByName: "delayd_schedules INDEXED BY delayd_schedules_name",
			SchedulesByWake: "delayd_schedules INDEXED BY delayd_schedules_wake",
			SchedulesByMade: "delayd_schedules INDEXED BY delayd_schedules_made",
			after: func(c task.Cursor) (string, []any) {
				return "(wake_at, id) > (?, ?)", []any{c.At, c.ID}
			},
			edges: func(byWake, queues string) string { // SQLite would scan each group
				of := "(wake_at) FROM " + byWake + " WHERE queue_num = num AND state = value)"
				return "SELECT num, value, (SELECT MIN" + of + " AS first, (SELECT MAX" + of +
					" FROM delayd_queues, json_each('[1, 2, 3, 4, 5, 6, 7]') WHERE num IN (" + queues + ") AND first IS NOT NULL"
			},
		}
	}
	return dialect{
		NowSQL: database.NowSQL(), Writers: 24, UpdateRows: StatementRows, MostRows: Unlimited, Tasks: "delayd_tasks",
		ByID:            "delayd_tasks FORCE INDEX (PRIMARY)",
		ByWake:          "delayd_tasks FORCE INDEX (delayd_tasks_wake)",
		DeleteByID:      "DELETE delayd_tasks FROM delayd_tasks FORCE INDEX (PRIMARY)",
		KeepExisting:    func(column string) string { return " ON DUPLICATE KEY UPDATE " + column + " = " + column },
		SchedulesByName: "delayd_schedules FORCE INDEX (PRIMARY)",
		SchedulesByWake: "delayd_schedules FORCE INDEX (delayd_schedules_wake)",
		SchedulesByMade: "delayd_schedules FORCE INDEX (delayd_schedules_made)",
		after: func(c task.Cursor) (string, []any) {
			return "(wake_at > ? OR wake_at = ? AND id > ?)", []any{c.At, c.At, c.ID}
		},
		edges: func(byWake, queues string) string {
			return "SELECT queue_num, state, MIN(wake_at), MAX(wake_at) FROM " + byWake + " WHERE queue_num IN (" + queues + ") GROUP BY queue_num, state"
		},
	}
}
