package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/task"
)

const (
	// scheduleLease is how long a recurring schedule waits for a node that has gone silent.
	scheduleLease = 5 * time.Second
	// scheduleBatch is how many schedules, of any queues, share a lease and its statements.
	scheduleBatch = 500
)

// ScheduleKey names a recurring schedule.
type ScheduleKey struct {
	Queue task.QueueNum
	Name  string
}

// KeyOf returns a schedule's key.
func KeyOf(r *recurrence.Schedule) ScheduleKey { return ScheduleKey{r.Queue, r.Name} }

func (k ScheduleKey) split() (task.QueueNum, string) { return k.Queue, k.Name }

// unleased is a condition for the schedules that no node holds. A lease that ends too far off was taken while the clock was ahead.
func (s *Store) unleased() string {
	return fmt.Sprintf("lease_until - %s NOT BETWEEN 1 AND %d", s.now, (scheduleLease + recurrence.ClockSlack).Milliseconds())
}

// DueRecurring returns one batch of the schedules that have work to do and no lease, the longest waiting first.
// Those that were last worked on in what is now the future have work to do.
func (s *Store) DueRecurring(ctx context.Context) (due []ScheduleKey, err error) {
	selectBy := func(index, condition, order string) string {
		return fmt.Sprintf("SELECT * FROM (SELECT queue_num, name, COALESCE(OCTET_LENGTH(payload), 0) FROM %s WHERE %s AND %s AND %s IS NOT NULL ORDER BY %s LIMIT %d) due",
			index, condition, s.unleased(), scheduleQueue, order, scheduleBatch)
	}
	query := selectBy(s.schedulesByWake, "wake_at <= ?", "wake_at") + " UNION ALL " + selectBy(s.schedulesByMade, "made_at > ?", "made_at")
	now, bytes := s.Now(), 0
	err = s.main.query(ctx, query, []any{now, now.Add(recurrence.ClockSlack)}, func(rows *sql.Rows) error {
		var key ScheduleKey
		var size int
		if err := rows.Scan(&key.Queue, &key.Name, &size); err != nil || len(due) == scheduleBatch || bytes > statementBytes {
			return err
		}
		due, bytes = append(due, key), bytes+size
		return nil
	})
	return due, err
}

// LeaseRecurring takes those of the schedules that still have work to do and no lease. They share one token.
// It also reads the store's clock, since a stale estimate would look like a clock that has gone back.
func (s *Store) LeaseRecurring(ctx context.Context, due []ScheduleKey) (leased []*recurrence.Schedule, now task.Millis, err error) {
	if len(due) > 0 && !s.database.SQLite && !s.lacksSkipLocked { // one row that another session has locked would fail them all
		due, err = s.scheduleKeys(ctx, new(statement).whereNames(partsBy(due, ScheduleKey.split)).add(" FOR UPDATE SKIP LOCKED"))
	}
	if len(due) == 0 || err != nil {
		return nil, 0, err
	}
	// A node whose lease ran out may have made occurrences by zone rules of its own. They come after MadeUntil, and must go.
	q := new(statement).add("UPDATE "+s.schedulesByName+" SET withdraw_after = "+
		"CASE WHEN lease_until > 0 AND next_reading > 0 AND withdraw_after = 0 THEN wake_at + ? ELSE withdraw_after END", recurrence.Margin.Milliseconds())
	token, parts := newToken(), partsBy(due, ScheduleKey.split)
	q.add(", token = ?, lease_until = "+s.now+" + ?", token, scheduleLease.Milliseconds())
	q.whereNames(parts).add(" AND (wake_at <= "+s.now+" OR made_at > "+s.now+" + ?) AND "+s.unleased(), recurrence.ClockSlack.Milliseconds())
	taken, err := s.main.exec(ctx, q.String(), q.args...)
	if taken == 0 {
		return nil, 0, err
	}
	if now, err = s.readNow(ctx); err != nil {
		return nil, 0, err
	}
	if leased, err = s.schedulesWhere(ctx, "payload", new(statement).whereNames(parts).add(" AND token = ?", token)); err != nil {
		return nil, 0, err
	}
	return leased, now - 1, nil
}

// RenewRecurring extends a lease, and returns the schedules that nobody has changed or taken since it began.
func (s *Store) RenewRecurring(ctx context.Context, leased []*recurrence.Schedule) ([]ScheduleKey, error) {
	q := new(statement).add("UPDATE "+s.schedulesByName+" SET lease_until = "+s.now+" + ?", scheduleLease.Milliseconds()).whereLeased(leased)
	if _, err := s.main.exec(ctx, q.String(), q.args...); err != nil {
		return nil, err
	}
	return s.scheduleKeys(ctx, new(statement).whereLeased(leased))
}

// SaveRecurring records that the work on leased schedules is done, and ends their lease.
func (s *Store) SaveRecurring(ctx context.Context, leased []*recurrence.Schedule) error {
	type outcome struct {
		gone, caughtUp                      bool
		nextAt, nextReading, madeAt, wakeAt task.Millis
	}
	alike := map[outcome][]*recurrence.Schedule{} // those that fall due together mostly go on together
	for _, r := range leased {
		o := outcome{r.State == recurrence.Absent, r.CaughtUpAt == r.MadeAt, r.NextAt, r.NextReading, r.MadeAt, r.WakeAt}
		alike[o] = append(alike[o], r)
	}
	for o, group := range alike {
		q := new(statement)
		if o.gone {
			q.add("DELETE FROM delayd_schedules")
		} else {
			q.add("UPDATE "+s.schedulesByName+" SET next_at = ?, next_reading = ?, made_at = ?, wake_at = ?, withdraw_after = 0, lease_until = 0, token = ?",
				o.nextAt, o.nextReading, o.madeAt, o.wakeAt, newToken())
			q.add(", caught_up_at = CASE WHEN ? THEN ? ELSE caught_up_at END", o.caughtUp, o.madeAt)
		}
		q.whereLeased(group)
		if _, err := s.main.exec(ctx, q.String(), q.args...); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) scheduleKeys(ctx context.Context, where *statement) (keys []ScheduleKey, err error) {
	err = s.main.query(ctx, "SELECT queue_num, name FROM "+s.schedulesByName+where.String(), where.args, func(rows *sql.Rows) error {
		keys = append(keys, ScheduleKey{})
		return rows.Scan(&keys[len(keys)-1].Queue, &keys[len(keys)-1].Name)
	})
	return keys, err
}

func (s *statement) whereLeased(leased []*recurrence.Schedule) *statement {
	parts := partsBy(leased, func(r *recurrence.Schedule) (task.QueueNum, string) { return r.Queue, r.Name })
	return s.whereNames(parts).add(" AND token = ?", leased[0].Token)
}
