package recurring

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/store/sqldb"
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
func (s *Table) unleased() string {
	return fmt.Sprintf("lease_until - %s NOT BETWEEN 1 AND %d", s.NowSQL, (scheduleLease + recurrence.ClockSlack).Milliseconds())
}

// DueRecurring returns one batch of the schedules that have work to do and no lease, the longest waiting first.
// Those that were last worked on in what is now the future have work to do.
func (s *Table) DueRecurring(ctx context.Context) (due []ScheduleKey, err error) {
	selectBy := func(index, condition, order string) string {
		return fmt.Sprintf("SELECT * FROM (SELECT queue_num, name, COALESCE(OCTET_LENGTH(payload), 0) FROM %s WHERE %s AND %s AND %s IS NOT NULL ORDER BY %s LIMIT %d) due",
			index, condition, s.unleased(), scheduleQueue, order, scheduleBatch)
	}
	query := selectBy(s.SchedulesByWake, "wake_at <= ?", "wake_at") + " UNION ALL " + selectBy(s.SchedulesByMade, "made_at > ?", "made_at")
	now, bytes := s.Now(), 0
	err = s.Main.Query(ctx, query, []any{now, now.Add(recurrence.ClockSlack)}, func(rows *sql.Rows) error {
		var key ScheduleKey
		var size int
		if err := rows.Scan(&key.Queue, &key.Name, &size); err != nil || len(due) == scheduleBatch || bytes > sqldb.StatementBytes {
			return err
		}
		due, bytes = append(due, key), bytes+size
		return nil
	})
	return due, err
}

// LeaseRecurring takes those of the schedules that still have work to do and no lease. They share one nonce.
// It also reads the store's clock, since a stale estimate would look like a clock that has gone back.
func (s *Table) LeaseRecurring(ctx context.Context, due []ScheduleKey) (leased []*recurrence.Schedule, now task.Millis, err error) {
	if len(due) > 0 && !s.Database.SQLite && !s.LacksSkipLocked { // one row that another session has locked would fail them all
		due, err = s.scheduleKeys(ctx, new(sqldb.Statement).WhereKeys("name", sqldb.PartsBy(due, ScheduleKey.split)).Add(" FOR UPDATE SKIP LOCKED"))
	}
	if len(due) == 0 || err != nil {
		return nil, 0, err
	}
	// A node whose lease ran out may have made occurrences by zone rules of its own. They come after MadeUntil, and must go.
	q := new(sqldb.Statement).Add("UPDATE "+s.SchedulesByName+" SET withdraw_after = "+
		"CASE WHEN lease_until > 0 AND next_reading > 0 AND withdraw_after = 0 THEN wake_at + ? ELSE withdraw_after END", recurrence.Margin.Milliseconds())
	nonce, parts := sqldb.NewNonce(), sqldb.PartsBy(due, ScheduleKey.split)
	q.Add(", token = ?, lease_until = "+s.NowSQL+" + ?", nonce, scheduleLease.Milliseconds())
	q.WhereKeys("name", parts).Add(" AND (wake_at <= "+s.NowSQL+" OR made_at > "+s.NowSQL+" + ?) AND "+s.unleased(), recurrence.ClockSlack.Milliseconds())
	taken, err := s.Main.Exec(ctx, q.String(), q.Args...)
	if taken == 0 {
		return nil, 0, err
	}
	if now, err = s.ReadNow(ctx); err != nil {
		return nil, 0, err
	}
	if leased, err = s.schedulesWhere(ctx, "payload", new(sqldb.Statement).WhereKeys("name", parts).Add(" AND token = ?", nonce)); err != nil {
		return nil, 0, err
	}
	return leased, now - 1, nil
}

// RenewRecurring makes a lease end after a time, and returns the schedules that nobody has changed or taken since it began.
func (s *Table) RenewRecurring(ctx context.Context, leased []*recurrence.Schedule, length time.Duration) ([]ScheduleKey, error) {
	q := whereLeased(new(sqldb.Statement).Add("UPDATE "+s.SchedulesByName+" SET lease_until = "+s.NowSQL+" + ?", length.Milliseconds()), leased)
	if _, err := s.Main.Exec(ctx, q.String(), q.Args...); err != nil {
		return nil, err
	}
	return s.scheduleKeys(ctx, whereLeased(new(sqldb.Statement), leased))
}

// SaveRecurring records that the work on leased schedules is done, and ends their lease.
func (s *Table) SaveRecurring(ctx context.Context, leased []*recurrence.Schedule) error {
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
		q := new(sqldb.Statement)
		if o.gone {
			q.Add("DELETE FROM delayd_schedules")
		} else {
			q.Add("UPDATE "+s.SchedulesByName+" SET next_at = ?, next_reading = ?, made_at = ?, wake_at = ?, withdraw_after = 0, lease_until = 0, token = ?",
				o.nextAt, o.nextReading, o.madeAt, o.wakeAt, sqldb.NewNonce())
			q.Add(", caught_up_at = CASE WHEN ? THEN ? ELSE caught_up_at END", o.caughtUp, o.madeAt)
		}
		whereLeased(q, group)
		if _, err := s.Main.Exec(ctx, q.String(), q.Args...); err != nil {
			return err
		}
	}
	return nil
}

func (s *Table) scheduleKeys(ctx context.Context, where *sqldb.Statement) (keys []ScheduleKey, err error) {
	return sqldb.Rows(ctx, s.Main, "SELECT queue_num, name FROM "+s.SchedulesByName+where.String(), where.Args, func(k *ScheduleKey) []any { return []any{&k.Queue, &k.Name} })
}

func whereLeased(s *sqldb.Statement, leased []*recurrence.Schedule) *sqldb.Statement {
	parts := sqldb.PartsBy(leased, func(r *recurrence.Schedule) (task.QueueNum, string) { return r.Queue, r.Name })
	return s.WhereKeys("name", parts).Add(" AND token = ?", leased[0].Nonce)
}
