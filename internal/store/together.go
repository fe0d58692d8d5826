package store

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const (
	// After a statement, the next lets others gather for this long. The first after a lull waits for nothing.
	sharedClaimGap = 4 * time.Millisecond
	recordGap      = 20 * time.Millisecond
	// allQueues stands for every queue, since none has that number.
	allQueues task.QueueNum = 0
	// SharedPatience is how long one statement, stuck on a lock or a dead connection, can keep the next waiting.
	SharedPatience = 100 * time.Millisecond
	// sharedPayload is the most that a task should add to what other queues wait for.
	sharedPayload = 8 << 10
	// staysApart is how long a queue that could hold up the others keeps to statements of its own.
	staysApart = 30 * time.Second
)

// together lets queues share their records, and with few tasks due their claims,
// so that a load costs about as many commits on a hundred queues as on one.
type together struct {
	claims  Batcher[Terms, *claim]
	records Batcher[struct{}, pendingChange]
	apart   Batcher[task.QueueNum, pendingChange] // the records of the queues that may not share
	glances Batcher[bool, *glance]                // by whether they are of recent tasks only

	awake    func() int64              // how many queues are awake
	failedAt atomic.Pointer[time.Time] // when a shared statement last failed
	heavyAt  sync.Map                  // for each queue, when a claim last met a payload over sharedPayload
	pagedAt  sync.Map                  // for each queue, when a glance last met too many tasks; for allQueues, when a shared one was slow
}

func (s *Store) startSharing() {
	t, ctx := &s.together, context.Background() // a batch belongs to no one caller
	t.awake = s.Awake
	t.claims.Flush = func(terms Terms, claims []*claim) error { return t.note(s.claim(ctx, terms, claims)) }
	t.records.Flush = func(_ struct{}, ends []pendingChange) error { return t.note(s.change(ctx, "", 0, ends)) }
	t.apart.Flush = func(_ task.QueueNum, ends []pendingChange) error { return s.change(ctx, "", 0, ends) }
	t.glances.Flush = s.shareGlances
	t.claims.Patience, t.records.Patience, t.glances.Patience = SharedPatience, SharedPatience, SharedPatience
	t.glances.Gap = ifShared(glanceGap, func(g *glance) task.QueueNum { return g.queue })
	t.claims.Gap = ifShared(sharedClaimGap, func(c *claim) task.QueueNum { return c.Queue })
	t.records.Gap = func([]pendingChange) time.Duration { return recordGap }
	t.apart.Gap = t.records.Gap
}

// ifShared spares a queue that is alone the gap, since its courier keeps its own.
func ifShared[I any](gap time.Duration, queueOf func(I) task.QueueNum) func([]I) time.Duration {
	return func(items []I) time.Duration {
		if slices.ContainsFunc(items, func(item I) bool { return queueOf(item) != queueOf(items[0]) }) {
			return gap
		}
		return 0
	}
}

// note stops all sharing for a while after a failure, since it may be the fault of any one of them.
func (t *together) note(err error) error {
	if err != nil {
		t.failedAt.Store(new(time.Now()))
	}
	return err
}

// mayShare reports whether a write to a queue's tasks may go with those of other queues.
// On Vitess none does: a vtgate could send it only to every shard.
func (s *Store) mayShare(queue task.QueueNum) bool {
	if failed := s.together.failedAt.Load(); failed != nil && time.Since(*failed) < staysApart {
		return false
	}
	return !s.Sharded() && !s.metLock(queue) && !lately(&s.together.heavyAt, queue, staysApart)
}

// lately reports whether the time that a map has for a queue is less than d ago. It forgets an older one.
func lately(times *sync.Map, queue task.QueueNum, d time.Duration) bool {
	at, found := times.Load(queue)
	return found && (time.Since(at.(time.Time)) < d || !times.CompareAndDelete(queue, at))
}
