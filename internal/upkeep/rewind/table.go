package rewind

import (
	"cmp"
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/clock"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/upkeep/audit"
	"github.com/delayd/delayd/internal/upkeep/bulk"
)

// table is the statements that record a jump, and find what it has left behind.
type table struct{ *store.Store }

// RecordJump keeps a step forward, so that whichever node is there when it is undone can tell.
func (s table) RecordJump(ctx context.Context, jump clock.Step) error {
	_, err := s.Main.Exec(ctx, "INSERT INTO delayd_clock_jumps (jumped_to, jumped_by) VALUES (?, ?)"+s.KeepExisting("jumped_by"), jump.To, jump.By.Milliseconds())
	return err
}

// UndoneJump returns a jump that has been undone, or the zero Step: one to a time that has yet
// to come, or one of about the length by which the clock has just gone back.
func (s table) UndoneJump(ctx context.Context, back time.Duration) (jump clock.Step, err error) {
	var by int64
	_, err = s.Main.Row(ctx, "SELECT jumped_to, jumped_by FROM delayd_clock_jumps WHERE jumped_to > "+s.NowSQL+" OR ABS(jumped_by - ?) < ? ORDER BY jumped_to DESC LIMIT 1",
		[]any{back.Milliseconds(), back.Milliseconds() / 10}, &jump.To, &by)
	jump.By = time.Duration(by) * time.Millisecond
	return jump, err
}

// ForgetJump deletes a jump that has been mended, with the other nodes' records of it, and those that are long past.
func (s table) ForgetJump(ctx context.Context, jump clock.Step) error {
	_, err := s.Main.Exec(ctx, "DELETE FROM delayd_clock_jumps WHERE jumped_to BETWEEN ? AND ? OR jumped_to < ?",
		jump.To.Add(-2*sqldb.HeartbeatEvery), jump.To, s.Now().Add(-audit.Kept))
	return err
}

// RewindMarks moves back the times in the small tables that are from after a jump, and lie further ahead than they are ever written.
func (s table) RewindMarks(ctx context.Context, jump clock.Step) error {
	rewind := func(table, key string, mostAhead map[string]time.Duration) error {
		set, where := new(sqldb.Statement), new(sqldb.Statement)
		for column, ahead := range mostAhead {
			wrong := column + " >= ? AND " + column + " > " + s.NowSQL + " + ?"
			set.Add(", "+column+" = "+column+" - CASE WHEN "+wrong+" THEN ? ELSE 0 END", jump.To, ahead.Milliseconds(), jump.By.Milliseconds())
			where.Add(" OR "+wrong, jump.To, ahead.Milliseconds())
		}
		_, err := s.Main.Exec(ctx, "UPDATE "+table+" SET"+strings.TrimPrefix(set.String(), ",")+" WHERE "+key+" > 0 AND (1 = 0"+where.String()+")",
			append(set.Args, where.Args...)...)
		return err
	}
	const roundedUp = time.Millisecond
	return cmp.Or(
		rewind("delayd_queues", "num", map[string]time.Duration{
			"hold_since": 0, "hold_seen_at": roundedUp, "dead_told_at": roundedUp, "worker_asked_at": 0, "closing_until": catalog.ClosingLasts + roundedUp,
		}),
		rewind("delayd_operations", "queue_num", map[string]time.Duration{"created_at": roundedUp, "finished_at": 0, "claimed_until": bulk.Lease}))
}

// Stretches returns the parts of the queues' wake indexes that may have tasks between two times.
func (s table) Stretches(ctx context.Context, queues []task.QueueNum, from, until task.Millis) (found []sqldb.Stretch, err error) {
	edges, err := s.Edges(ctx, s.Reports, queues)
	for _, e := range edges {
		if e.First <= until && e.Last >= from {
			found = append(found, sqldb.Stretch{Queue: e.Queue, State: e.State, After: task.Cursor{At: from}, Until: until})
		}
	}
	return found, err
}

// WrittenAhead moves a stretch on by a page, and returns those of its tasks that may have been written in the future.
func (s table) WrittenAhead(ctx context.Context, stretch *sqldb.Stretch) (ids []string, more bool, err error) {
	now, seen := s.Now(), 0
	q := new(sqldb.Statement).Add("SELECT id, wake_at, created_at > ? OR started_at > ? OR wake_at > ? AND wake_at <> due_at", now, now, now)
	s.FromStretch(q, *stretch, "", sqldb.StatementRows)
	err = s.Reports.Query(ctx, q.String(), q.Args, func(rows *sql.Rows) error {
		var suspect bool
		err := rows.Scan(&stretch.After.ID, &stretch.After.At, &suspect)
		if seen++; suspect {
			ids = append(ids, stretch.After.ID)
		}
		return err
	})
	return ids, seen == sqldb.StatementRows, err
}

// RewindLeases moves back by step the leases that were both begun and last extended in the future.
// It leaves the nonces alone, so the attempts still record their results.
func (s table) RewindLeases(ctx context.Context, q *queue.Queue, ids []string, step time.Duration) error {
	now, err := s.ReadNow(ctx)
	if err != nil {
		return err
	}
	update := new(sqldb.Statement).Add("UPDATE "+s.ByID+" SET lease_until = lease_until - ?, "+
		"wake_at = CASE WHEN wake_at <= ? THEN wake_at WHEN due_at > ? THEN due_at ELSE ? END", step.Milliseconds(), now, now, now)
	update.WhereIDs(q.Num, ids).Add(" AND started_at > ? AND lease_until > started_at AND lease_until > ?", now, now.Add(q.Lease()))
	_, err = s.Main.Exec(ctx, update.String(), update.Args...)
	return err
}
