// Package duelist is a backend.DueSource over a slice, for testing a backend apart
// from the engine. Under testing/synctest it lets a test place a commit, a
// failure or a jump of the clock at an exact moment.
package duelist

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// List holds waiting tasks.
type List struct {
	deployment string

	mu       sync.Mutex
	rows     []task.Hint
	active   map[task.QueueNum]bool
	skew     time.Duration
	err      error
	rowsRead int
	onRead   func()
}

// New returns an empty list with these queues active.
func New(queues ...task.QueueNum) *List {
	l := &List{deployment: rand.Text(), active: map[task.QueueNum]bool{}}
	for _, queue := range queues {
		l.active[queue] = true
	}
	return l
}

func (l *List) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// Commit adds count tasks that are due after a delay, and returns their hints.
func (l *List) Commit(queue task.QueueNum, delay time.Duration, count int) (hints []task.Hint) {
	at := l.Now().Add(delay)
	l.locked(func() {
		for i := range count {
			hints = append(hints, task.Hint{Queue: queue, ID: fmt.Sprintf("t%07d", len(l.rows)+i), At: at})
		}
		place, _ := slices.BinarySearchFunc(l.rows, task.Cursor{At: at + 1}, compare)
		l.rows = slices.Insert(l.rows, place, hints...)
	})
	return hints
}

func compare(h task.Hint, c task.Cursor) int {
	if c.Before(h.Cursor()) {
		return 1
	}
	return -1
}

// Activate creates or resumes a queue.
func (l *List) Activate(queue task.QueueNum) { l.locked(func() { l.active[queue] = true }) }

// Pause takes a queue out of ActiveQueues.
func (l *List) Pause(queue task.QueueNum) { l.locked(func() { delete(l.active, queue) }) }

// Jump moves the clock.
func (l *List) Jump(by time.Duration) { l.locked(func() { l.skew += by }) }

// Fail makes every read return err, until it is called with nil.
func (l *List) Fail(err error) { l.locked(func() { l.err = err }) }

// DuringNextRead calls do once, when Waiting has taken its rows but not yet returned.
func (l *List) DuringNextRead(do func()) { l.locked(func() { l.onRead = do }) }

// RowsRead counts the rows that Waiting has returned.
func (l *List) RowsRead() (count int) {
	l.locked(func() { count = l.rowsRead })
	return count
}

// Now is the time, plus the jumps.
func (l *List) Now() (now task.Millis) {
	l.locked(func() { now = task.Millis(time.Now().Add(l.skew).UnixMilli()) })
	return now
}

// Deployment is unique to the list.
func (l *List) Deployment() string { return l.deployment }

// ActiveQueues is that of backend.DueSource.
func (l *List) ActiveQueues(context.Context) (queues []task.QueueNum, err error) {
	l.locked(func() { queues, err = slices.Sorted(maps.Keys(l.active)), l.err })
	return queues, err
}

// AwakeQueues is that of backend.DueSource. No queue ever sleeps.
func (l *List) AwakeQueues(ctx context.Context) ([]task.QueueNum, error) { return l.ActiveQueues(ctx) }

// Waiting is that of backend.DueSource. No task is ever claimed.
func (l *List) Waiting(_ context.Context, queue task.QueueNum, after task.Cursor, until task.Millis, limit int) (page []task.Hint, err error) {
	var during func()
	l.locked(func() {
		if err = l.err; err != nil {
			return
		}
		first, _ := slices.BinarySearchFunc(l.rows, after, compare)
		for _, h := range l.rows[first:] {
			if h.At > until || len(page) == limit {
				break
			}
			if h.Queue == queue {
				page = append(page, h)
			}
		}
		l.rowsRead += len(page)
		during, l.onRead = l.onRead, nil
	})
	if during != nil {
		during()
	}
	return page, err
}
