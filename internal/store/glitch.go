package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/clock"
	"github.com/delayd/delayd/internal/task"
)

// This file holds the statements of upkeep/rewind.

// ClockSteps yields the steps of the store's clock that this node has seen. It is for one receiver.
func (s *Store) ClockSteps() <-chan clock.Step { return s.clockSteps }

func (s *Store) noteStep(step clock.Step) {
	s.log.Warn("the store's clock has stepped, or else this node's", "by", step.By.Round(time.Second).String(), "to", step.To.String())
	select {
	case s.clockSteps <- step:
	default: // nobody is mending
	}
}

// RecordJump keeps a step forward, so that whichever node is there when it is undone can tell.
func (s *Store) RecordJump(ctx context.Context, jump clock.Step) error {
	_, err := s.main.exec(ctx, "INSERT INTO delayd_clock_jumps (jumped_to, jumped_by) VALUES (?, ?)"+s.keepExisting("jumped_by"), jump.To, jump.By.Milliseconds())
	return err
}

// UndoneJump returns a jump that has been undone, or the zero Step: one to a time that has yet
// to come, or one of about the length by which the clock has just gone back.
func (s *Store) UndoneJump(ctx context.Context, back time.Duration) (jump clock.Step, err error) {
	var by int64
	_, err = s.main.row(ctx, "SELECT jumped_to, jumped_by FROM delayd_clock_jumps WHERE jumped_to > "+s.now+" OR ABS(jumped_by - ?) < ? ORDER BY jumped_to DESC LIMIT 1",
		[]any{back.Milliseconds(), back.Milliseconds() / 10}, &jump.To, &by)
	jump.By = time.Duration(by) * time.Millisecond
	return jump, err
}

// ForgetJump deletes a jump that has been mended, with the other nodes' records of it, and those that are long past.
func (s *Store) ForgetJump(ctx context.Context, jump clock.Step) error {
	_, err := s.main.exec(ctx, "DELETE FROM delayd_clock_jumps WHERE jumped_to BETWEEN ? AND ? OR jumped_to < ?",
		jump.To.Add(-2*probeEvery), jump.To, s.Now().Add(-keepAudit))
	return err
}

// RewindMarks moves back the times in the small tables that are from after a jump, and lie further ahead than they are ever written.
func (s *Store) RewindMarks(ctx context.Context, jump clock.Step) error {
	rewind := func(table, key string, mostAhead map[string]time.Duration) error {
		set, where := new(statement), new(statement)
		for column, ahead := range mostAhead {
			wrong := column + " >= ? AND " + column + " > " + s.now + " + ?"
			set.add(", "+column+" = "+column+" - CASE WHEN "+wrong+" THEN ? ELSE 0 END", jump.To, ahead.Milliseconds(), jump.By.Milliseconds())
			where.add(" OR "+wrong, jump.To, ahead.Milliseconds())
		}
		_, err := s.main.exec(ctx, "UPDATE "+table+" SET"+strings.TrimPrefix(set.String(), ",")+" WHERE "+key+" > 0 AND (1 = 0"+where.String()+")",
			append(set.args, where.args...)...)
		return err
	}
	const roundedUp = time.Millisecond
	return cmp.Or(
		rewind("delayd_queues", "num", map[string]time.Duration{
			"hold_since": 0, "hold_seen_at": roundedUp, "dead_told_at": roundedUp, "worker_asked_at": 0, "used_at": 0, "closing_until": closingLasts + roundedUp,
		}),
		rewind("delayd_operations", "queue_num", map[string]time.Duration{"created_at": roundedUp, "finished_at": 0, "claimed_until": OperationLease}))
}

// Stretch is a queue's tasks in one stored state, after a cursor and up to a wake time.
type Stretch struct {
	Queue task.QueueNum
	State task.State
	After task.Cursor
	Until task.Millis
}

// Stretches returns the parts of the queues' wake indexes that may have tasks between two times.
func (s *Store) Stretches(ctx context.Context, queues []task.QueueNum, from, until task.Millis) (found []Stretch, err error) {
	for batch := range slices.Chunk(queues, statementRows) {
		err = cmp.Or(err, s.reports.query(ctx, s.edges(s.byWake, listOf(batch)), nil, func(rows *sql.Rows) error {
			var first, last task.Millis
			stretch := Stretch{After: task.Cursor{At: from}, Until: until}
			err := rows.Scan(&stretch.Queue, &stretch.State, &first, &last)
			if first <= until && last >= from {
				found = append(found, stretch)
			}
			return err
		}))
	}
	return found, err
}

// WrittenAhead moves a stretch on by a page, and returns those of its tasks that may have been written in the future.
func (s *Store) WrittenAhead(ctx context.Context, stretch *Stretch) (ids []string, more bool, err error) {
	now, seen := s.Now(), 0
	afterSQL, afterArgs := s.after(stretch.After)
	q := new(statement).add("SELECT id, wake_at, created_at > ? OR started_at > ? OR wake_at > ? AND wake_at <> due_at FROM "+s.byWake, now, now, now)
	q.add(" WHERE queue_num = ? AND state = ? AND ", stretch.Queue, stretch.State).add(afterSQL, afterArgs...)
	q.add(" AND wake_at <= ? ORDER BY wake_at, id LIMIT ?", stretch.Until, statementRows)
	err = s.reports.query(ctx, q.String(), q.args, func(rows *sql.Rows) error {
		var suspect bool
		err := rows.Scan(&stretch.After.ID, &stretch.After.At, &suspect)
		if seen++; suspect {
			ids = append(ids, stretch.After.ID)
		}
		return err
	})
	return ids, seen == statementRows, err
}

// RewindLeases moves back by step the leases that were both begun and last extended in the future.
// It leaves the tokens alone, so the attempts still record their results.
func (s *Store) RewindLeases(ctx context.Context, q *queue.Queue, ids []string, step time.Duration) error {
	if err := s.stamp(ctx, q.Num); err != nil {
		return err
	}
	now, err := s.readNow(ctx)
	if err != nil {
		return err
	}
	update := new(statement).add("UPDATE "+s.byID+" SET lease_until = lease_until - ?, "+
		"wake_at = CASE WHEN wake_at <= ? THEN wake_at WHEN due_at > ? THEN due_at ELSE ? END", step.Milliseconds(), now, now, now)
	update.whereIDs(q.Num, ids).add(" AND started_at > ? AND lease_until > started_at AND lease_until > ?", now, now.Add(q.Lease()))
	_, err = s.writeTasks(ctx, update, q.Num)
	return err
}
