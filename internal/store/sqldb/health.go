package sqldb

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
)

const (
	HeartbeatEvery   = time.Second
	heartbeatTimeout = 3 * time.Second
)

// Outage is why the store does not take writes. Its message may name users and addresses.
type Outage struct {
	Cause Cause
	err   error
}

func (o *Outage) Error() string { return fmt.Sprintf("%s: %v", o.Cause.Text, o.err) }

func outageOf(err error) *Outage {
	if err == nil {
		return nil
	}
	return &Outage{causeOf(err), err}
}

// health is what the heartbeat and the real statements tell each other.
type health struct {
	outage atomic.Pointer[Outage] // as of the latest heartbeat

	taskWrites         atomic.Int64 // statements that have changed a task
	sawDenied, sawFull atomic.Bool
}

// note takes the error of a statement, or of a heartbeat.
func (h *health) note(err error) {
	switch causeOf(err) {
	case denied:
		h.sawDenied.Store(true)
	case full:
		h.sawFull.Store(true)
	}
}

// Err returns the *Outage that the latest heartbeat found, or nil if the store took its write.
func (s *DB) Err() error {
	if outage := s.health.outage.Load(); outage != nil {
		return outage
	}
	return nil
}

// Watch writes a heartbeat to the store every second, and so keeps Now and Err current, until ctx ends.
func (s *DB) Watch(ctx context.Context) {
	for loop.Sleep(ctx, HeartbeatEvery) {
		// A session keeps the privileges that it began with, so the heartbeat's may differ from one that was refused.
		if s.health.sawDenied.Swap(false) {
			s.Database.DropSessions()
		}
		outage := outageOf(s.ping(ctx))
		if outage == nil {
			outage = s.tryWrite(ctx)
		}
		if ctx.Err() == nil {
			s.report(outage)
		}
	}
}

func (s *DB) report(outage *Outage) {
	if outage != nil {
		s.health.note(outage.err)
	}
	switch last := s.health.outage.Swap(outage); {
	case outage == nil && last != nil:
		s.Log.Info("the store is back")
	case outage != nil && (last == nil || last.Cause != outage.Cause):
		s.Log.Error("the store is unavailable", "cause", outage.Cause.Name, "error", outage)
	}
}

// ping reads the primary's clock. It asks for read_only, since that does not stop the writes of a user with SUPER.
func (s *DB) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	_, err := s.clock.Read(func() (now task.Millis, err error) {
		err = s.OnPrimary(func(writable *bool) error {
			return s.heartbeat.QueryRowContext(ctx, "SELECT "+s.Database.WritableSQL()+", "+s.NowSQL+s.NoTable).Scan(writable, &now)
		})
		return now, err
	})
	return err
}

// OnPrimary runs a read that also scans WritableSQL. A demoted server answers
// from data that has stopped moving, so the read is then made again, on its successor.
func (s *DB) OnPrimary(read func(writable *bool) error) error {
	for range 2 {
		var writable bool
		if err := read(&writable); err != nil || writable {
			return err
		}
		s.Database.DropSessions()
	}
	return dburl.ErrReadOnly
}

// tryWrite writes to the task table, under the number 0, which no queue has.
func (s *DB) tryWrite(ctx context.Context) *Outage {
	// A small row still fits where there is no room for a task, so after such a failure the heartbeat is as large as one.
	var payload []byte
	if s.health.sawFull.Swap(false) {
		payload = make([]byte, task.MaxPayload)
	}
	before := s.health.taskWrites.Load()
	err := s.writeHeartbeat(ctx, payload)
	if waitedForLock(err) {
		s.spareHeartbeatRow = !s.spareHeartbeatRow // one locked row is no outage, even if it is the heartbeat's
		err = s.writeHeartbeat(ctx, payload)
	}
	if err == nil && payload != nil {
		err = s.writeHeartbeat(ctx, nil) // gives the room back
	}
	outage := outageOf(err)
	if outage == nil || outage.Cause != blocked && outage.Cause != silent {
		return outage
	}
	if s.health.taskWrites.Load() > before {
		return nil // it only lost its turn to the real writes
	}
	return &Outage{blocked, err}
}

func (s *DB) writeHeartbeat(ctx context.Context, payload []byte) error {
	switch {
	case s.shards != nil:
		return s.heartbeatShards(ctx, payload)
	case s.spareHeartbeatRow:
		return s.writeHeartbeatRow(ctx, "spare-probe", payload)
	default:
		return s.writeHeartbeatRow(ctx, "probe", payload)
	}
}

// writeHeartbeatRow needs the privileges of a schedule and of a claim: INSERT, UPDATE and SELECT. All nodes share the row.
func (s *DB) writeHeartbeatRow(ctx context.Context, id string, payload []byte) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	orUpdate := "ON DUPLICATE KEY UPDATE"
	if s.Database.SQLite {
		orUpdate = "ON CONFLICT DO UPDATE SET"
	}
	_, err := execWhole(ctx, s.heartbeat, "INSERT INTO "+s.Tasks+" (queue_num, id, state, wake_at, token, due_at, created_at, task_key, payload) "+
		"VALUES (0, ?, ?, 0, 0, 0, 0, '', ?) "+orUpdate+" token = token + 1, payload = ?", id, task.Cancelled, payload, payload)
	if err != nil && ctx.Err() != nil {
		return errors.Join(ctx.Err(), err) // SQLite says only that it was interrupted
	}
	return err
}
