// Package relay applies the rows of an application's outbox to the store, and deletes them.
//
// Any number of nodes may relay one outbox, with no lock or lease, because a
// row does no harm when it is applied twice or late: it carries its place in the
// outbox, which the task remembers, so the store's own conditional write turns an old one away.
//
// Only to save work, a node that finds its whole batch already done by another
// stands by, until the first waiting row stays the same between two looks. The
// node that deleted last is never standing by, so one always remains at work.
package relay

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/loop"
)

const (
	// From 1,000 values MariaDB turns an IN list into a join, which may lock other rows.
	batchRows  = 500
	batchBytes = 4 << 20
	// batchLife is how long after reading them rows may be sent to the store. It
	// stops a node that wakes from a long stall from reviving a purged task.
	batchLife = 15 * time.Second

	// The pause after a short batch doubles, while there is no work, from busyPause to idlePause.
	busyPause    = 10 * time.Millisecond
	idlePause    = 50 * time.Millisecond
	standbyPause = 500 * time.Millisecond
	failurePause = 250 * time.Millisecond

	watchEvery = 100 * time.Millisecond

	actor = "outbox" // in a task's history
)

// Relay relays one outbox.
type Relay struct {
	Outbox *Outbox
	Intake *intake.Intake
	Log    *slog.Logger
	// OnRefused, if set, hears of each batch of newly refused rows. It must not block.
	OnRefused func(outbox string, refused int, example string)

	limit      int   // of the next read; 0 for batchRows
	standingBy bool  // another node is at work
	head       int64 // the first waiting row at the last look, while standing by

	headStart headStart
	progress  progress
	working   atomic.Bool
	behind    atomic.Bool // this node is at work, and more rows wait than fit a batch
	overtook  atomic.Bool // rows have been taken out of turn since the last batch
}

// Working reports whether the latest try to relay succeeded.
func (r *Relay) Working() bool { return r.working.Load() }

// Run relays until ctx ends. It outlives any outage.
func (r *Relay) Run(ctx context.Context) {
	log := r.Log.With("outbox", r.Outbox.name)
	failures := loop.TrackWith(
		func(err error) { log.Error("the outbox is not being relayed", "error", err) },
		func() { log.Info("the outbox is being relayed again") })
	r.count(0, 0, 0) // so that the first refusal shows as an increase
	r.progress.begin()
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watchers.Go(func() { loop.Every(ctx, watchEvery, r.watch) })
	watchers.Go(func() { loop.Every(ctx, recordEvery, func() { r.record(ctx) }) })
	watchers.Go(func() { r.whileBehind(ctx, r.overtakeNewest) })
	watchers.Go(func() { r.whileBehind(ctx, r.overtakeAll) })

	for pause := time.Duration(0); ; {
		if !loop.Sleep(ctx, pause) {
			return
		}
		found, more, err := r.pass(ctx)
		if err == nil && !found && !r.Working() {
			err = r.Outbox.checkRights(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		failures.Record(err)
		r.working.Store(err == nil)
		switch {
		case err != nil:
			pause = failurePause
		case r.standingBy && !r.claimsWait():
			pause = standbyPause
		case more:
			pause = 0
		case found:
			pause = busyPause
		default:
			pause = min(max(2*pause, busyPause), idlePause)
		}
	}
}

// watch does what must go on while a pass hangs.
func (r *Relay) watch() {
	r.claimsWait() // to notice an outage of the store in which nobody asks
	r.Intake.Metrics.OutboxLag.WithLabelValues(r.Outbox.name).Set(r.progress.lag().Truncate(time.Millisecond).Seconds())
}

// pass relays one batch. It reports whether there were rows, and whether more are known to wait.
func (r *Relay) pass(ctx context.Context) (found, more bool, err error) {
	began := time.Now()
	// While claims wait, it matters that the rows are gone, not who took them.
	if r.standingBy && !r.claimsWait() {
		rows, err := r.read(ctx, 1)
		if err != nil || len(rows) == 0 {
			return false, false, err
		}
		if rows[0].id != r.head {
			r.head = rows[0].id
			return false, false, nil
		}
	}
	r.standingBy = false

	fresh, cancel := context.WithTimeout(ctx, batchLife)
	defer cancel()
	limit := cmp.Or(r.limit, batchRows)
	rows, err := r.read(fresh, limit)
	size, more := sizeOf(rows), isFull(rows, limit)
	r.behind.Store(more)
	if err != nil || len(rows) == 0 {
		return false, false, err
	}
	// Ask next for about as many rows of this size as fit, since the rest are read in vain.
	r.limit = min(batchRows, 1+int(int64(batchBytes)*int64(len(rows))/int64(size+1)))

	err = r.apply(fresh, rows)
	if err != nil {
		r.headStart.fellBehind()
	} else if !more {
		r.headStart.caughtUp(began)
	}
	return true, more, errors.Join(err, r.settle(ctx, rows))
}

func sizeOf(rows []*row) (size int) {
	for _, row := range rows {
		size += len(row.Payload)
	}
	return size
}

// isFull reports whether a read may have left rows out.
func isFull(rows []*row, limit int) bool { return len(rows) == limit || sizeOf(rows) >= batchBytes }

// read returns the first waiting rows, with the invalid ones already refused.
func (r *Relay) read(ctx context.Context, limit int) ([]*row, error) {
	began, before := r.headStart.reading(), r.Intake.Store.Now()
	rows, outboxNow, err := r.Outbox.read(ctx, limit)
	if err != nil {
		r.headStart.unreadable()
		return nil, err
	}
	r.parse(rows, began, outboxNow)
	var age, cancelAge time.Duration
	for _, row := range rows {
		age = max(age, outboxNow.Sub(row.createdAt))
		if row.op == opCancel {
			cancelAge = age // they come first
		}
	}
	r.headStart.read(cancelAge)
	if len(rows) == 0 {
		r.headStart.caughtUp(began)
	}
	r.progress.read(before, age, !isFull(rows, limit))
	return rows, nil
}
