package recurring

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Table is the schedules' rows.
type Table struct {
	*store.Store
	lookups store.Batcher[struct{}, *scheduleLookup]
}

// NewTable returns the schedules in a store.
func NewTable(st *store.Store) *Table {
	s := &Table{Store: st}
	s.lookups.Flush, s.lookups.Patience = s.flushLookups, store.SharedPatience
	return s
}

// GetSchedule returns one schedule. If there is none, it is Absent.
func (s *Table) GetSchedule(ctx context.Context, queue task.QueueNum, name string) (*recurrence.Schedule, error) {
	found, err := s.schedulesWhere(ctx, "payload", new(sqldb.Statement).WhereKeys("name", []sqldb.Part{{Queue: queue, IDs: []string{name}}}))
	if len(found) == 0 {
		return &recurrence.Schedule{Queue: queue, Name: name}, err
	}
	return found[0], err
}

// ListSchedules returns schedules by name, without their payloads.
func (s *Table) ListSchedules(ctx context.Context, queue task.QueueNum, after string, limit int) ([]*recurrence.Schedule, error) {
	return s.schedulesWhere(ctx, "NULL",
		new(sqldb.Statement).Add(" WHERE queue_num = ? AND name > ? AND state <> ? ORDER BY name LIMIT ?", queue, after, recurrence.Absent, limit))
}

// ChangeSchedule writes what change makes of a schedule, and so ends any lease on it.
// change is called again if another write comes first.
func (s *Table) ChangeSchedule(ctx context.Context, queue, name string, change func(*recurrence.Schedule, task.Millis) (bool, error)) error {
	return s.WhileOpen(ctx, queue, func(q catalog.Resolved) error { return s.changeSchedule(ctx, q.Num, name, change) })
}

func (s *Table) changeSchedule(ctx context.Context, queue task.QueueNum, name string, change func(*recurrence.Schedule, task.Millis) (bool, error)) error {
	for range sqldb.ChangeRounds {
		r, err := s.GetSchedule(ctx, queue, name)
		if err != nil {
			return err
		}
		now, err := s.ReadNow(ctx)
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

func (s *Table) writeSchedule(ctx context.Context, r *recurrence.Schedule) (int64, error) {
	rule, err := json.Marshal(r.Rule)
	if err != nil {
		return 0, err
	}
	args := []any{rule, r.Payload, r.State, r.Version, r.CreatedAt, r.UpdatedAt, r.NextAt, r.NextReading, r.MadeAt, r.WakeAt, r.WithdrawAfter, sqldb.NewNonce(), r.Queue, r.Name}
	if r.Nonce == 0 {
		return s.Main.Exec(ctx, "INSERT INTO delayd_schedules (rule, payload, state, version, created_at, updated_at, next_at, next_reading, made_at, wake_at, "+
			"withdraw_after, token, queue_num, name) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)"+s.KeepExisting("token"), args...)
	}
	return s.Main.Exec(ctx, "UPDATE delayd_schedules SET rule = ?, payload = ?, state = ?, version = ?, created_at = ?, updated_at = ?, next_at = ?, next_reading = ?, "+
		"made_at = ?, wake_at = ?, withdraw_after = ?, token = ?, lease_until = 0 WHERE queue_num = ? AND name = ? AND token = ?", append(args, r.Nonce)...)
}

// scheduleQueue selects the name of a schedule's queue, which is NULL once the queue is deleted.
const scheduleQueue = "(SELECT q.name FROM delayd_queues q WHERE q.num = queue_num)"

func (s *Table) schedulesWhere(ctx context.Context, payload string, where *sqldb.Statement) (found []*recurrence.Schedule, err error) {
	query := "SELECT queue_num, COALESCE(" + scheduleQueue + ", ''), name, rule, " + payload + ", state, version, created_at, updated_at, " +
		"next_at, next_reading, made_at, wake_at, caught_up_at, withdraw_after, token FROM "
	err = s.Main.Query(ctx, query+s.SchedulesByName+where.String(), where.Args, func(rows *sql.Rows) error {
		var r recurrence.Schedule
		var rule []byte
		err := rows.Scan(&r.Queue, &r.QueueName, &r.Name, &rule, &r.Payload, &r.State, &r.Version, &r.CreatedAt, &r.UpdatedAt,
			&r.NextAt, &r.NextReading, &r.MadeAt, &r.WakeAt, &r.CaughtUpAt, &r.WithdrawAfter, &r.Nonce)
		if json.Unmarshal(rule, &r.Rule) != nil {
			r.Rule = recurrence.Rule{} // it has no times, which is reported, and holds up no other schedule
		}
		found = append(found, &r)
		return err
	})
	return found, err
}
