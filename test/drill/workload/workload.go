// Package workload is the application that a drill runs: callers that follow a
// seeded script for each task, and the receiver of the callbacks.
package workload

import (
	"context"
	"database/sql"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

const (
	// Tasks start in rounds. Half of each round shares one BatchScheduleTasks call.
	round = 20
	// roundsWaiting bounds the rounds that are not yet accepted, so that an outage holds up the rest.
	roundsWaiting = 25
	// merchants share the fair queue with its backlog.
	merchants = 5
)

// Workload drives one set of nodes.
type Workload struct {
	history.Recorder
	seed       uint64
	rate       int
	nodes      []node
	db         *sql.DB // the application's: outbox, inbox and effects
	postgres   bool    // db is PostgreSQL
	receiver   *receiver
	queueNames map[task.QueueNum]string // of those that are checked
	numbered   atomic.Int64             // orders that belong to no stream
	schedules  []schedule
	owed       atomic.Pointer[history.Span] // the times of the occurrences that are checked
	started    int                          // in the main queue, by earlier runs
}

// Run starts count more tasks in the main queue, and returns when their callers are done.
func (w *Workload) Run(ctx context.Context, count, perSecond int) {
	w.started += count
	w.stream(ctx, ctx, mainQueue, w.started-count, w.started, perSecond)
}

// Trickle feeds the other queues that have callers until stop is called, which waits for the callers.
func (w *Workload) Trickle(ctx context.Context) (stop func()) {
	starting, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	// The guarded queue's rate leaves most of max_rate free.
	for queue, perSecond := range map[string]int{guardedQueue: 30, pullQueue: 20, batchQueue: 30, fairQueue: 10} {
		running.Go(func() { w.stream(ctx, starting, queue, 0, math.MaxInt, scaled(perSecond, w.rate)) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// stream runs the orders numbered from begin up to end. It begins none after starting has ended.
func (w *Workload) stream(ctx, starting context.Context, queue string, begin, end, perSecond int) {
	var callers sync.WaitGroup
	defer callers.Wait()
	pace := rate.NewLimiter(rate.Limit(perSecond), 2*round)
	waiting := make(chan struct{}, roundsWaiting)
	for first := begin; first < end && pace.WaitN(starting, round) == nil; first += round {
		// New orders wait their turn behind the callbacks, so a slow machine makes a longer drill, not a backlog.
		w.receiver.slots <- struct{}{}
		w.receiver.leave()
		waiting <- struct{}{}
		if mistaken(first, end, perSecond) {
			callers.Go(func() { w.mistake(ctx, queue, first, func() { <-waiting }) })
			continue
		}
		var batch []*order
		for n := first; n < min(first+round, end); n++ {
			if o := w.newOrder(queue, orderID(queue, n)); n%2 == 0 {
				batch = append(batch, o)
			} else {
				callers.Go(func() { o.alone(ctx) })
			}
		}
		callers.Go(func() {
			w.scheduleAll(ctx, batch)
			<-waiting
			for _, o := range batch {
				callers.Go(func() { o.followUp(ctx) })
			}
		})
	}
}

func orderID(queue string, n int) string {
	if queue == fairQueue {
		return fmt.Sprintf("%s%d:%07d", merchant, n%merchants, n)
	}
	return fmt.Sprintf("%s-%07d", queue, n)
}

// order is one task's caller. Its choices depend only on the seed and its id.
type order struct {
	*Workload
	queue, id string
	random    *rand.Rand
	script    script
	delay     time.Duration
	due       history.Time
	node      int // for the next call
}

// newOrder gives the same script for the same id, which is how the receiver knows it.
func (w *Workload) newOrder(queue, id string) *order {
	random := rand.New(rand.NewPCG(w.seed, uint64(crc32.ChecksumIEEE([]byte(id)))))
	o := &order{Workload: w, queue: queue, id: id, random: random, script: newScript(queue, id, random), node: random.IntN(len(w.nodes))}
	if !o.chance(3) {
		o.delay = o.upTo(6 * time.Second)
	}
	o.due = wholeMillis(history.Now().Add(o.delay))
	if queue == batchQueue { // only tasks that are due together make a batch
		o.due -= o.due % history.Time(time.Second.Microseconds())
	}
	return o
}

func (o *order) chance(percent int) bool { return o.random.IntN(100) < percent }

func (o *order) upTo(d time.Duration) time.Duration {
	return time.Duration(o.random.Int64N(d.Milliseconds())) * time.Millisecond
}

// maybeRequest returns a request_id for half of all schedules, which are safe to repeat without one.
func (o *order) maybeRequest() string {
	if o.chance(50) {
		return "schedule"
	}
	return ""
}

func wholeMillis(t history.Time) history.Time { return t - t%1000 }

// alone is the life of an order that is not part of a batch.
func (o *order) alone(ctx context.Context) {
	switch kind := o.random.IntN(100); {
	case kind < 10:
		o.throughOutbox(ctx)
	case kind < 14: // a cancel that may overtake its schedule
		rival := *o
		rival.node++
		var both sync.WaitGroup
		both.Go(func() { rival.cancel(ctx) })
		o.schedule(ctx, false, "")
		both.Wait()
	case kind < 22: // a caller that repeats itself, to another node
		request := o.maybeRequest()
		o.schedule(ctx, true, request)
		o.schedule(ctx, true, request)
		o.followUp(ctx)
	default:
		o.schedule(ctx, o.chance(50), o.maybeRequest())
		o.followUp(ctx)
	}
}

// followUp is what becomes of a scheduled order. Most calls are aimed at the due instant.
func (o *order) followUp(ctx context.Context) {
	if o.chance(10) {
		o.get(ctx)
	}
	aim := o.due.Add(o.upTo(40*time.Millisecond) - 20*time.Millisecond)
	switch kind := o.random.IntN(100); {
	case o.script == refuseFirst:
		if sleepUntil(ctx, aim.Add(o.upTo(time.Second))); kind < 70 {
			o.replay(ctx)
			o.replay(ctx)
		} else if kind < 85 {
			o.cancel(ctx)
		}
	case (o.script == slowly || o.script == applyThenStall) && kind >= 60: // so that the old key's result comes late
		sleepUntil(ctx, aim.Add(o.upTo(Timeout/4)))
		o.reopen(ctx)
	case o.script == failSlowly && kind >= 40, (o.script == slowly || o.script == applyThenStall) && kind >= 45: // during an attempt
		sleepUntil(ctx, aim.Add(o.upTo(Timeout/8)))
		o.moveByOutbox(ctx, o.due.Add(3*time.Second+o.upTo(2*time.Second)))
	case kind < 15: // paid in good time
		sleepUntil(ctx, o.due.Add(-o.upTo(o.delay+time.Millisecond)))
		o.cancel(ctx)
	case kind < 27:
		sleepUntil(ctx, aim)
		if o.cancel(ctx); o.chance(10) {
			o.cancel(ctx)
		}
	case kind < 30: // during a slow attempt, or between two
		sleepUntil(ctx, aim.Add(o.upTo(time.Second)))
		o.cancel(ctx)
	case kind < 35: // later
		sleepUntil(ctx, aim)
		o.reschedule(ctx, "later", o.due.Add(o.upTo(3*time.Second)), callTries)
	case kind < 37:
		o.reschedule(ctx, "sooner", o.due.Add(-o.upTo(o.delay+time.Millisecond)), callTries)
	case kind < 40:
		o.changeOfMind(ctx)
	case kind < 44:
		sleepUntil(ctx, aim)
		o.reopen(ctx)
	case kind < 46:
		sleepUntil(ctx, aim.Add(o.upTo(time.Second)-500*time.Millisecond))
		o.reopen(ctx)
	case kind < 48: // often in good time
		o.moveByOutbox(ctx, o.due.Add(time.Second+o.upTo(2*time.Second)))
	}
}

// changeOfMind moves an order twice, and then sends the first move again, as a slow retry
// would. If that were applied a second time, the order would fire early.
func (o *order) changeOfMind(ctx context.Context) {
	first := o.due.Add(o.upTo(time.Second))
	second := first.Add(time.Second + o.upTo(2*time.Second))
	o.reschedule(ctx, "first", first, 1) // with no reply, it may still be on its way
	o.reschedule(ctx, "second", second, callTries)
	sleepUntil(ctx, first.Add(-o.upTo(o.delay+time.Millisecond)))
	o.reschedule(ctx, "first", first, callTries)
}

func sleepUntil(ctx context.Context, t history.Time) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(t.Time())):
	}
}
