package dispatch

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	sweepEvery = time.Second
	// sweepGrace is how long the backend has to wake a task before the sweep does.
	sweepGrace = 2 * time.Second
	sweepBatch = 500
	// fullAuditEvery is how often all that lies below the index's mark is looked at.
	fullAuditEvery = time.Minute
	// auditsAtOnce bounds the connections that a node's audits hold.
	auditsAtOnce = 2
)

// sweepLoop is the safety net: it finds tasks whose hints were lost, and
// attempts whose nodes were. In a healthy run it finds nothing.
func (l *lane) sweepLoop(ctx context.Context) {
	for sleep(ctx, sweepEvery) {
		if err := l.sweep(ctx, l.Store.Now().Add(-sweepGrace)); err != nil {
			l.warn(ctx, "sweeping", err)
		}
	}
}

// sweep looks at the tasks from the mark up to until, and moves the mark on.
func (l *lane) sweep(ctx context.Context, until task.Millis) error {
	var head task.Millis
	err := l.index.read(ctx, task.Cursor{}, func(ctx context.Context, mark task.Cursor) (err error) {
		head, err = l.Store.Head(ctx, l.num, mark.At, until)
		if err == nil {
			l.index.advance(mark.At, head)
		}
		return err
	})
	if err != nil || head > until {
		return err
	}
	for after := (task.Cursor{At: head}); ; {
		var rows []store.Due
		err := l.index.read(ctx, after, func(ctx context.Context, after task.Cursor) (err error) {
			rows, err = l.Store.Unattended(ctx, l.num, after, until, sweepBatch)
			return err
		})
		if err != nil || len(rows) == 0 {
			return err
		}
		expired, err := l.expire(ctx, rows)
		l.wakeups.found(rows[0].Hint)
		l.changed.raise()
		// The claim loop reads the rest of a backlog. The sweep reads on only while it finds leases to end.
		if err != nil || expired == 0 || len(rows) < sweepBatch {
			return err
		}
		after = rows[len(rows)-1].Cursor()
	}
}

// auditLoop sweeps below the index's mark. That can take minutes, so it is apart from all else.
func (l *lane) auditLoop(ctx context.Context) {
	lastFull, rest := time.Now(), sweepEvery
	for sleep(ctx, rest) {
		if time.Since(lastFull) > fullAuditEvery {
			l.index.askAudit(0)
			lastFull = time.Now()
		}
		began := time.Now()
		if err := l.audit(ctx); err != nil {
			l.warn(ctx, "sweeping old tasks", err)
		}
		rest = max(sweepEvery, time.Since(began))
	}
}

func (l *lane) audit(ctx context.Context) error {
	if !dispatches(l.queue.Load()) {
		return nil
	}
	from, until := l.index.takeAudit()
	if from > until || l.audits.Acquire(ctx, 1) != nil {
		return nil
	}
	rows, err := l.Store.Unfinished(ctx, l.num, task.Cursor{At: from}, until, sweepBatch)
	l.audits.Release(1)
	if err != nil {
		l.index.askAudit(from)
		return err
	}
	if len(rows) == 0 {
		return nil
	}
	l.index.askAudit(rows[0].At) // until they have all finished
	if len(rows) == sweepBatch {
		l.index.lowerMark(rows[len(rows)-1].At) // a backlog, which may well be quick to read from here on
	}
	var waiting []task.Hint
	for _, row := range rows {
		if !row.Running {
			waiting = append(waiting, row.Hint)
		}
	}
	l.wakeups.putFirst(waiting, bySweep)
	l.changed.raise()
	_, err = l.expire(ctx, rows)
	return err
}

// expire ends the attempts whose leases have run out, and returns how many of the rows those were.
func (l *lane) expire(ctx context.Context, rows []store.Due) (int, error) {
	var changes []store.Change
	for _, row := range rows {
		if row.Expired {
			changes = append(changes, store.Change{ID: row.ID, Apply: (*task.Task).Expire})
		}
	}
	q := l.queue.Load()
	if len(changes) == 0 || q.Unsupported != "" {
		return 0, nil
	}
	results, err := l.Store.ChangeAside(ctx, q, changes)
	var hints []task.Hint
	for _, r := range results {
		if r.After != r.Before {
			hints = append(hints, r.After.Hint())
		}
	}
	if len(hints) > 0 {
		l.log.Warn("leases ran out; their tasks will be sent again", "count", len(hints))
		l.attempts.WithLabelValues(task.Unknown.String()).Add(float64(len(hints)))
		l.Backend.Arm(hints)
	}
	return len(changes), err
}
