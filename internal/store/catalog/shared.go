package catalog

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// This file holds what the nodes agree on through a queue's row: whose turn it
// is under max_rate, whether the queue is holding, and who sends an alert.

// HoldExpiry is how long a hold is believed after a node last confirmed it.
const HoldExpiry = 30 * time.Second

// ReserveStarts gives the caller a stretch of time in which it alone may start
// the queue's attempts, if one begins within a time. It returns how soon the next begins.
func (s *Catalog) ReserveStarts(ctx context.Context, queue task.QueueNum, length, within time.Duration) (in time.Duration, reserved bool, err error) {
	for range sqldb.ChangeRounds {
		var free, now int64
		if _, err := s.Main.Row(ctx, "SELECT rate_free_us, "+s.NowSQL+" * 1000 FROM delayd_queues WHERE num = ?", []any{queue}, &free, &now); err != nil {
			return 0, false, err
		}
		read, start := time.Now(), max(free, now)
		// No reservation can end so far ahead, unless the clock has gone back.
		if time.Duration(free-now)*time.Microsecond > 2*within+length {
			start = now
		}
		in = time.Duration(start-now) * time.Microsecond
		if in > within {
			return in, false, nil
		}
		won, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET rate_free_us = ? WHERE num = ? AND rate_free_us = ?",
			start+max(length.Microseconds(), 1), queue, free)
		if err != nil || won > 0 {
			return in - time.Since(read), err == nil, err
		}
	}
	return 0, false, sqldb.ErrContended
}

// Hold says that some node is keeping a queue's tasks back. Since is 0 if none is.
type Hold struct {
	Since  task.Millis
	Reason string
}

// Hold returns a queue's hold.
func (s *Catalog) Hold(ctx context.Context, queue task.QueueNum) (h Hold, err error) {
	_, err = s.Main.Row(ctx, "SELECT hold_since, hold_reason FROM delayd_queues WHERE num = ? AND hold_seen_at > "+s.NowSQL+" - ?",
		[]any{queue, HoldExpiry.Milliseconds()}, &h.Since, &h.Reason)
	return h, err
}

// BeginHold shows a hold, and reports whether there was none.
func (s *Catalog) BeginHold(ctx context.Context, queue task.QueueNum, reason string) (began bool, err error) {
	n, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET hold_since = "+s.NowSQL+", hold_seen_at = "+s.NowSQL+", hold_reason = ? "+
		"WHERE num = ? AND hold_seen_at <= "+s.NowSQL+" - ?", reason, queue, HoldExpiry.Milliseconds())
	return n > 0, err
}

// ConfirmHold keeps a hold from expiring, and reports false if it has been ended.
func (s *Catalog) ConfirmHold(ctx context.Context, queue task.QueueNum, reason string) (stands bool, err error) {
	// The time always changes, because MySQL counts only changed rows.
	n, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET hold_seen_at = CASE hold_seen_at WHEN "+s.NowSQL+" THEN hold_seen_at + 1 ELSE "+s.NowSQL+" END, "+
		"hold_reason = ? WHERE num = ? AND hold_since > 0", reason, queue)
	return n > 0, err
}

// EndHold ends a hold that no node has confirmed for a time, and reports whether this call did.
func (s *Catalog) EndHold(ctx context.Context, queue task.QueueNum, unconfirmed time.Duration) (ended bool, err error) {
	// A confirmation far in the future was made before the store's clock was put back.
	n, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET hold_since = 0, hold_seen_at = 0, hold_reason = '' "+
		"WHERE num = ? AND hold_since > 0 AND ABS("+s.NowSQL+" - hold_seen_at) >= ?", queue, unconfirmed.Milliseconds())
	return n > 0, err
}

// Deaths is the dead tasks of a queue that no alert has told of.
type Deaths struct {
	Count             int64
	Told, First, Last task.Millis
	ExampleID         string
}

// UntoldDeaths returns the deaths since the last alert.
func (s *Catalog) UntoldDeaths(ctx context.Context, queue task.QueueNum) (d Deaths, err error) {
	if _, err := s.Main.Row(ctx, "SELECT dead_told_at FROM delayd_queues WHERE num = ?", []any{queue}, &d.Told); err != nil {
		return d, err
	}
	_, err = s.Reports.Row(ctx, "SELECT COUNT(*), COALESCE(MIN(wake_at), 0), COALESCE(MAX(wake_at), 0), COALESCE(MIN(id), '') FROM "+s.ByWake+
		" WHERE queue_num = ? AND state = ? AND wake_at > ?", []any{queue, task.Dead, d.Told}, &d.Count, &d.First, &d.Last, &d.ExampleID)
	return d, err
}

// MoveToldDeaths moves the mark of deaths told, if it is still at from, and
// reports whether it was. The node that moves it sends the alert.
func (s *Catalog) MoveToldDeaths(ctx context.Context, queue task.QueueNum, from, to task.Millis) (moved bool, err error) {
	n, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET dead_told_at = ? WHERE num = ? AND dead_told_at = ?", to, queue, from)
	return n > 0, err
}

// RecordWorkerAsked notes that a worker has just asked for a queue's tasks.
func (s *Catalog) RecordWorkerAsked(ctx context.Context, queue string) error {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET worker_asked_at = "+s.NowSQL+" WHERE name = ?", queue)
	return err
}
