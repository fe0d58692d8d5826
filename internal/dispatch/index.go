package dispatch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// quickRead is how long a read may keep the claim loop or the sweep waiting.
const quickRead = time.Second

var errSlowRead = errors.New("the wake index is slow to read, as when an old transaction keeps MySQL from purging it; older tasks may be late")

// index reads one queue's part of the wake index.
//
// MySQL keeps the entries of finished tasks until it purges them, which one old
// transaction can put off for hours, and a read must step over each. So reads
// start at a mark, below which there should be no unfinished task. If a read is
// slow even so, the mark jumps toward the present, and what it has passed is left to
// the deep sweep, which can take its time.
type index struct {
	queue task.QueueNum
	store Store

	mu       sync.Mutex
	mark     task.Millis
	deepFrom task.Millis // unfinished tasks may lie from here up to the mark
}

func newIndex(queue task.QueueNum, store Store) *index {
	return &index{queue: queue, store: store, deepFrom: task.Forever}
}

// due is ReadDue for this queue, from the mark on.
func (x *index) due(ctx context.Context, r store.DueRead) (rows []store.Due, err error) {
	err = x.read(ctx, r.After, func(ctx context.Context, after task.Cursor) error {
		r.Queue, r.After = x.queue, after
		rows, err = x.store.ReadDue(ctx, r)
		return err
	})
	return rows, err
}

// unattended returns a page of a state's tasks that no node is working on, after a cursor and due by until.
func (x *index) unattended(ctx context.Context, state task.State, after task.Cursor, until task.Millis) ([]store.Due, error) {
	return x.due(ctx, store.DueRead{States: []task.State{state}, After: after, Until: until, Limit: sweepBatch, Lapsed: true})
}

// walk visits some more pages of unattended tasks, and moves a cursor past them. At the end, it puts the cursor back to the start.
func (x *index) walk(ctx context.Context, state task.State, after *task.Cursor, until task.Millis, pages int, visit func([]store.Due) error) error {
	for range pages {
		rows, err := x.unattended(ctx, state, *after, until)
		if err == nil {
			err = visit(rows)
		}
		if err != nil {
			return err
		}
		if len(rows) < sweepBatch {
			*after = task.Cursor{}
			return nil
		}
		*after = rows[len(rows)-1].Cursor()
	}
	return nil
}

func (x *index) markNow() task.Millis {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.mark
}

// read calls read with the later of a cursor and the mark, and gives it quickRead.
func (x *index) read(ctx context.Context, after task.Cursor, read func(context.Context, task.Cursor) error) error {
	mark := x.markNow()
	if after.At < mark {
		after = task.Cursor{At: mark}
	}
	quick, cancel := context.WithTimeout(ctx, quickRead)
	defer cancel()
	err := read(quick, after)
	if err == nil || quick.Err() == nil || task.ReasonOf(err) == task.Overloaded { // which never got as far as the index
		return err
	}

	// If a read of nothing is slow too, the trouble is the store's and not this stretch's.
	quick, cancel = context.WithTimeout(ctx, quickRead)
	defer cancel()
	now := x.store.Now()
	if _, err := x.store.Heads(quick, x.queue, now+1, now); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.deepFrom, x.mark = min(x.deepFrom, mark), now
	if now.Sub(mark) > 2*sqldb.SlowCommit {
		x.mark = now.Add(-sqldb.SlowCommit) // the latest tasks may yet be quick to read
	}
	return errSlowRead
}

// advance moves the mark on from where a read began toward the first unfinished task that it saw.
func (x *index) advance(began, head task.Millis) {
	x.mu.Lock()
	defer x.mu.Unlock()
	now := x.store.Now()
	switch {
	case x.mark > now: // the store's clock has gone back
		x.mark = now.Add(-sqldb.SlowCommit)
	case x.mark == began:
		x.mark = max(began, min(head, now.Add(-sqldb.SlowCommit)))
	}
}

// lowerMark gives a stretch back to the quick reads.
func (x *index) lowerMark(to task.Millis) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.mark = min(x.mark, to)
}

// askDeepSweep has the deep sweep look at all that lies from a time up to the mark.
func (x *index) askDeepSweep(from task.Millis) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.deepFrom = min(x.deepFrom, from)
}

// takeDeepSweep returns the stretch that is waiting for the deep sweep. With none, from is after until.
func (x *index) takeDeepSweep() (from, until task.Millis) {
	x.mu.Lock()
	defer x.mu.Unlock()
	from, x.deepFrom = x.deepFrom, task.Forever
	return from, x.mark - 1
}
