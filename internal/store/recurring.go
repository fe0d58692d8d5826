package store

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/task"
)

// Recurring returns one schedule. If there is none, it is Absent.
func (s *Store) Recurring(ctx context.Context, queue task.QueueNum, name string) (*recurrence.Schedule, error) {
	found, err := s.schedulesWhere(ctx, "payload", new(statement).whereNames([]part{{queue, []string{name}}}))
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
func (s *Store) ChangeRecurring(ctx context.Context, queue, name string, change func(*recurrence.Schedule, task.Millis) (bool, error)) error {
	return s.whileOpen(ctx, queue, func(q resolved) error { return s.changeSchedule(ctx, q.num, name, change) })
}

func (s *Store) changeSchedule(ctx context.Context, queue task.QueueNum, name string, change func(*recurrence.Schedule, task.Millis) (bool, error)) error {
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
	args := []any{rule, r.Payload, r.State, r.Version, r.CreatedAt, r.UpdatedAt, r.NextAt, r.NextReading, r.MadeAt, r.WakeAt, r.WithdrawAfter, newToken(), r.Queue, r.Name}
	if r.Token == 0 {
		return s.main.exec(ctx, "INSERT INTO delayd_schedules (rule, payload, state, version, created_at, updated_at, next_at, next_reading, made_at, wake_at, "+
			"withdraw_after, token, queue_num, name) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)"+s.keepExisting("token"), args...)
	}
	return s.main.exec(ctx, "UPDATE delayd_schedules SET rule = ?, payload = ?, state = ?, version = ?, created_at = ?, updated_at = ?, next_at = ?, next_reading = ?, "+
		"made_at = ?, wake_at = ?, withdraw_after = ?, token = ?, lease_until = 0 WHERE queue_num = ? AND name = ? AND token = ?", append(args, r.Token)...)
}

// checkNoSchedules refuses to take a queue for empty while a schedule of it is active, even if its next occurrence is cancelled.
func (s *Store) checkNoSchedules(ctx context.Context, queueName string, queue task.QueueNum) error {
	names, err := column[string](ctx, s.reports, "SELECT name FROM "+s.schedulesByName+" WHERE queue_num = ? AND state = ? LIMIT 1", queue, recurrence.Active)
	if len(names) > 0 {
		return task.Refuse(task.QueueNotEmpty,
			"queue %q has active schedules, such as %q; pause or delete them, or set force=true to delete them too", queueName, names[0])
	}
	return err
}

// purgeSchedules deletes one batch of a deleted queue's schedules, and reports whether it had any.
func (s *Store) purgeSchedules(ctx context.Context, queue task.QueueNum) (found bool, err error) {
	names, err := column[string](ctx, s.main, "SELECT name FROM delayd_schedules WHERE queue_num = ? LIMIT ?", queue, statementRows)
	if len(names) == 0 {
		return false, err
	}
	q := new(statement).add("DELETE FROM delayd_schedules").whereNames([]part{{queue, names}})
	_, err = s.main.exec(ctx, q.String(), q.args...)
	return true, err
}

// scheduleQueue selects the name of a schedule's queue, which is NULL once the queue is deleted.
const scheduleQueue = "(SELECT q.name FROM delayd_queues q WHERE q.num = queue_num)"

func (s *Store) schedulesWhere(ctx context.Context, payload string, where *statement) (found []*recurrence.Schedule, err error) {
	query := "SELECT queue_num, COALESCE(" + scheduleQueue + ", ''), name, rule, " + payload + ", state, version, created_at, updated_at, " +
		"next_at, next_reading, made_at, wake_at, caught_up_at, withdraw_after, token FROM "
	err = s.main.query(ctx, query+s.schedulesByName+where.String(), where.args, func(rows *sql.Rows) error {
		var r recurrence.Schedule
		var rule []byte
		err := rows.Scan(&r.Queue, &r.QueueName, &r.Name, &rule, &r.Payload, &r.State, &r.Version, &r.CreatedAt, &r.UpdatedAt,
			&r.NextAt, &r.NextReading, &r.MadeAt, &r.WakeAt, &r.CaughtUpAt, &r.WithdrawAfter, &r.Token)
		if json.Unmarshal(rule, &r.Rule) != nil {
			r.Rule = recurrence.Rule{} // it has no times, which is reported, and holds up no other schedule
		}
		found = append(found, &r)
		return err
	})
	return found, err
}

// whereNames selects schedules by primary key. The parts hold names in place of ids.
func (s *statement) whereNames(parts []part) *statement { return s.whereKeys("name", parts) }
