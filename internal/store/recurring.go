package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/task"
)

// scheduleLease is how long a recurring schedule waits for a node that has gone silent.
const scheduleLease = 5 * time.Second

// Recurring returns one schedule. If there is none, it is Absent.
func (s *Store) Recurring(ctx context.Context, queue task.QueueNum, name string) (*recurrence.Schedule, error) {
	found, err := s.schedulesWhere(ctx, "payload", new(statement).whereNames(queue, []string{name}))
	if len(found) == 0 {
		return &recurrence.Schedule{Queue: queue, Name: name}, err
	}
	return found[0], err
}

// ListRecurring returns schedules by name, without their payloads.
func (s *Store) ListRecurring(ctx context.Context, queue task.QueueNum, after string, limit int) ([]*recurrence.Schedule, error) {
	return s.schedulesWhere(ctx, "NULL",
		new(statement).add(" WHERE queue_num = ? AND name > ? AND state <> ? ORDER BY name LIMIT ?", queue, after, recurrence.Absent, limit))
}

// ChangeRecurring writes what change makes of a schedule, and so ends any lease on it.
// change is called again if another write comes first.
func (s *Store) ChangeRecurring(ctx context.Context, queue task.QueueNum, name string, change func(*recurrence.Schedule, task.Millis) (bool, error)) error {
	for range changeRounds {
		r, err := s.Recurring(ctx, queue, name)
		if err != nil {
			return err
		}
		now, err := s.readNow(ctx)
		if err != nil {
			return err
		}
		changed, err := change(r, now-1) // rounded down, so that its work is due at once
		if !changed || err != nil {
			return err
		}
		written, err := s.writeSchedule(ctx, r)
		if written > 0 || err != nil {
			return err
		}
	}
	return task.Refuse(task.Overloaded, "the schedule keeps changing under this request; try again")
}

func (s *Store) writeSchedule(ctx context.Context, r *recurrence.Schedule) (int64, error) {
	rule, err := json.Marshal(r.Rule)
	if err != nil {
		return 0, err
	}
	args := []any{rule, r.Payload, r.State, r.CreatedAt, r.UpdatedAt, r.NextAt, r.MadeAt, r.WakeAt, r.WithdrawAfter, newToken(), r.Queue, r.Name}
	if r.Token == 0 {
		return s.main.exec(ctx, "INSERT INTO delayd_schedules (rule, payload, state, created_at, updated_at, next_at, made_at, wake_at, "+
			"withdraw_after, token, queue_num, name) VALUES (?,?,?,?,?,?,?,?,?,?,?,?)"+s.keepExisting("token"), args...)
	}
	return s.main.exec(ctx, "UPDATE delayd_schedules SET rule = ?, payload = ?, state = ?, created_at = ?, updated_at = ?, next_at = ?, made_at = ?, "+
		"wake_at = ?, withdraw_after = ?, token = ?, lease_until = 0 WHERE queue_num = ? AND name = ? AND token = ?", append(args, r.Token)...)
}

// DueSchedules is some of a queue's schedules that have work to do.
type DueSchedules struct {
	Queue     task.QueueNum
	QueueName string
	Names     []string
}

// DueRecurring returns one batch of the schedules that have work to do and no lease, the longest waiting first.
func (s *Store) DueRecurring(ctx context.Context) (due []DueSchedules, err error) {
	query := "SELECT queue_num, (SELECT q.name FROM delayd_queues q WHERE q.num = queue_num), name, COALESCE(OCTET_LENGTH(payload), 0) FROM " + s.schedulesByWake +
		" WHERE wake_at <= ? AND lease_until <= " + s.now + " AND queue_num NOT IN (SELECT num FROM delayd_queues q WHERE q.name IS NULL) ORDER BY wake_at LIMIT 500"
	index, bytes := map[task.QueueNum]int{}, 0
	err = s.main.query(ctx, query, []any{s.Now()}, func(rows *sql.Rows) error {
		var queue task.QueueNum
		var queueName sql.NullString
		var name string
		var size int
		if err := rows.Scan(&queue, &queueName, &name, &size); err != nil || !queueName.Valid || bytes > statementBytes {
			return err
		}
		if _, known := index[queue]; !known {
			index[queue], due = len(due), append(due, DueSchedules{Queue: queue, QueueName: queueName.String})
		}
		group := &due[index[queue]]
		group.Names, bytes = append(group.Names, name), bytes+size
		return nil
	})
	return due, err
}

// LeaseRecurring takes those of the schedules that still have work to do and no lease. They share one token.
func (s *Store) LeaseRecurring(ctx context.Context, due DueSchedules) ([]*recurrence.Schedule, error) {
	token := newToken()
	q := new(statement).add("UPDATE "+s.schedulesByName+" SET token = ?, lease_until = "+s.now+" + ?", token, scheduleLease.Milliseconds())
	q.whereNames(due.Queue, due.Names).add(" AND wake_at <= " + s.now + " AND lease_until <= " + s.now)
	taken, err := s.main.exec(ctx, q.String(), q.args...)
	if taken == 0 {
		return nil, err
	}
	return s.schedulesWhere(ctx, "payload", new(statement).whereNames(due.Queue, due.Names).add(" AND token = ?", token))
}

// RenewRecurring extends a lease, and returns the names that nobody has changed or taken since it began.
func (s *Store) RenewRecurring(ctx context.Context, leased []*recurrence.Schedule) ([]string, error) {
	q := new(statement).add("UPDATE "+s.schedulesByName+" SET lease_until = "+s.now+" + ?", scheduleLease.Milliseconds()).whereLeased(leased)
	if _, err := s.main.exec(ctx, q.String(), q.args...); err != nil {
		return nil, err
	}
	q = new(statement).add("SELECT name FROM " + s.schedulesByName).whereLeased(leased)
	return column[string](ctx, s.main, q.String(), q.args...)
}

// SaveRecurring records that the work on leased schedules is done, and ends their lease.
func (s *Store) SaveRecurring(ctx context.Context, leased []*recurrence.Schedule) error {
	type outcome struct {
		gone                   bool
		nextAt, madeAt, wakeAt task.Millis
	}
	alike := map[outcome][]*recurrence.Schedule{} // those that fall due together mostly go on together
	for _, r := range leased {
		o := outcome{r.State == recurrence.Absent, r.NextAt, r.MadeAt, r.WakeAt}
		alike[o] = append(alike[o], r)
	}
	for o, group := range alike {
		q := new(statement)
		if o.gone {
			q.add("DELETE FROM delayd_schedules")
		} else {
			q.add("UPDATE "+s.schedulesByName+" SET next_at = ?, made_at = ?, wake_at = ?, withdraw_after = 0, lease_until = 0, token = ?",
				o.nextAt, o.madeAt, o.wakeAt, newToken())
		}
		q.whereLeased(group)
		if _, err := s.main.exec(ctx, q.String(), q.args...); err != nil {
			return err
		}
	}
	return nil
}

// purgeSchedules deletes one batch of a deleted queue's schedules, and reports whether it had any.
func (s *Store) purgeSchedules(ctx context.Context, queue task.QueueNum) (found bool, err error) {
	names, err := column[string](ctx, s.main, "SELECT name FROM delayd_schedules WHERE queue_num = ? LIMIT ?", queue, statementRows)
	if len(names) == 0 {
		return false, err
	}
	q := new(statement).add("DELETE FROM delayd_schedules").whereNames(queue, names)
	_, err = s.main.exec(ctx, q.String(), q.args...)
	return true, err
}

func (s *Store) schedulesWhere(ctx context.Context, payload string, where *statement) (found []*recurrence.Schedule, err error) {
	query := "SELECT queue_num, name, rule, " + payload + ", state, created_at, updated_at, next_at, made_at, wake_at, withdraw_after, token FROM "
	err = s.main.query(ctx, query+s.schedulesByName+where.String(), where.args, func(rows *sql.Rows) error {
		var r recurrence.Schedule
		var rule []byte
		err := rows.Scan(&r.Queue, &r.Name, &rule, &r.Payload, &r.State, &r.CreatedAt, &r.UpdatedAt, &r.NextAt, &r.MadeAt, &r.WakeAt, &r.WithdrawAfter, &r.Token)
		if json.Unmarshal(rule, &r.Rule) != nil {
			r.Rule = recurrence.Rule{} // it has no times, which is reported, and holds up no other schedule
		}
		found = append(found, &r)
		return err
	})
	return found, err
}

func (s *statement) whereNames(queue task.QueueNum, names []string) *statement {
	s.add(" WHERE queue_num = ? AND name IN (?", queue, names[0])
	for _, name := range names[1:] {
		s.add(",?", name)
	}
	return s.add(")")
}

func (s *statement) whereLeased(leased []*recurrence.Schedule) *statement {
	names := make([]string, len(leased))
	for i, r := range leased {
		names[i] = r.Name
	}
	return s.whereNames(leased[0].Queue, names).add(" AND token = ?", leased[0].Token)
}
