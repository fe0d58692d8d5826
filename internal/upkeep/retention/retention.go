// Package retention deletes finished tasks after their queue's retention, and what deleted queues leave behind.
//
// Deleted entries stay at the head of the index until MySQL purges them, and can
// make a read from there slow, or fail. So the everyday work goes on from a
// cursor that never returns to the head, and what does start there runs apart.
package retention

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

const (
	passEvery     = 5 * time.Second
	fromHeadEvery = 10 * time.Minute
)

// Store is what retention needs of the store.
type Store interface {
	Now() task.Millis
	Err() error
	Roster(context.Context) ([]catalog.Entry, error)
	DeleteFinished(ctx context.Context, queue task.QueueNum, state task.State, retention time.Duration, after task.Cursor) (task.Cursor, bool, error)
	Purge(context.Context) (more bool, err error)
}

// Run deletes until ctx ends.
func Run(ctx context.Context, st Store, log *slog.Logger) {
	// repeat calls pass, which deletes a batch, at an interval, and sooner while it has more.
	repeat := func(interval time.Duration, pass func(context.Context) (more bool, err error)) {
		for wait := passEvery; ; {
			if !loop.Sleep(ctx, wait) {
				return
			}
			began := time.Now()
			more, err := pass(ctx)
			loop.Warn(ctx, log, st, "deleting old tasks failed", err)
			wait = interval
			if more {
				wait = time.Since(began) // leave the store at least half of its time
			}
		}
	}
	var loops sync.WaitGroup
	loops.Go(func() { repeat(passEvery, (&walk{store: st}).pass) })
	loops.Go(func() { repeat(fromHeadEvery, (&walk{store: st, fromHead: true}).pass) })
	loops.Go(func() { repeat(passEvery, st.Purge) })
	loops.Wait()
}

// walk goes through the finished tasks of every queue, oldest first.
type walk struct {
	store Store
	// fromHead is for what expired while no node ran, or committed too late for the other walk.
	fromHead bool
	cursors  map[stretch]task.Cursor
}

type stretch struct {
	queue task.QueueNum
	state task.State
}

// pass deletes one batch of each stretch, and reports whether any has more. One that fails stops no other.
func (w *walk) pass(ctx context.Context) (more bool, failure error) {
	queues, err := w.store.Roster(ctx)
	if err != nil {
		return false, err
	}
	moved := map[stretch]task.Cursor{}
	for _, q := range queues {
		if q.Asleep && !q.HasOutlived {
			continue
		}
		for _, state := range []task.State{task.Succeeded, task.Cancelled} {
			key := stretch{q.Num, state}
			after, begun := w.cursors[key]
			switch {
			case begun:
			case q.Asleep && !w.fromHead: // its outlook has just been read from the head
			case !w.fromHead:
				after.At = w.store.Now().Add(-q.Retention - sqldb.SlowCommit)
			case len(w.cursors) > 0:
				continue // it is done until the next round
			}
			next, full, err := w.store.DeleteFinished(ctx, q.Num, state, q.Retention, after)
			more, failure = more || full, cmp.Or(failure, err)
			if full || !w.fromHead {
				moved[key] = next
			}
		}
	}
	w.cursors = moved
	return more, failure
}
