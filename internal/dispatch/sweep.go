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
	// The sweep skips the dead head of the index, which an old transaction can
	// make slow to cross. A write that took longer than slowWrite to commit may
	// land in what it skips, so every fullSweepEvery it looks there too.
	slowWrite      = 30 * time.Second
	fullSweepEvery = time.Minute
)

// sweepLoop is the safety net: it finds tasks whose hints were lost, and
// attempts whose nodes were. In a healthy run it finds nothing.
func (l *lane) sweepLoop(ctx context.Context) {
	var from task.Millis
	for lastFull := time.Now(); sleep(ctx, sweepEvery); {
		if time.Since(lastFull) > fullSweepEvery {
			from, lastFull = 0, time.Now()
		}
		now := l.Store.Now()
		head, err := l.sweepPass(ctx, from, now.Add(-sweepGrace))
		if err != nil {
			l.warn(ctx, "sweeping", err)
			continue
		}
		from = min(head, now.Add(-slowWrite))
	}
}

// sweepPass returns the time of the earliest unfinished task.
func (l *lane) sweepPass(ctx context.Context, from, until task.Millis) (task.Millis, error) {
	head, err := l.Store.Head(ctx, l.num, from, until)
	if err != nil || head > until {
		return head, err
	}
	for after, found := (task.Cursor{At: head}), false; ; {
		rows, err := l.Store.Unattended(ctx, l.num, after, until, sweepBatch)
		if err != nil || len(rows) == 0 {
			return head, err
		}
		expired, err := l.expire(ctx, rows)
		if !found {
			found = true
			l.wakeups.found(rows[0].Hint)
			l.changed.raise()
		}
		// A backlog is for the claim loop to read. Only a dead node's claims are followed to their end.
		if err != nil || expired == 0 || len(rows) < sweepBatch {
			return head, err
		}
		after = rows[len(rows)-1].Cursor()
	}
}

// expire ends the attempts whose leases have run out, and returns how many it was shown.
func (l *lane) expire(ctx context.Context, rows []store.Unattended) (int, error) {
	var changes []store.Change
	for _, row := range rows {
		if row.Expired {
			changes = append(changes, store.Change{ID: row.ID, Apply: (*task.Task).Expire})
		}
	}
	if len(changes) == 0 {
		return 0, nil
	}
	results, err := l.Store.ChangeAside(ctx, l.queue.Load(), changes)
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
