// Package workload is the application that a drill runs: callers that follow a
// seeded script for each task, and the receiver of the callbacks.
package workload

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/test/drill/history"
)

const (
	// Queue holds the tasks whose history is checked.
	Queue = "orders"
	// Timeout and MaxAttempts are that queue's settings.
	Timeout     = 2 * time.Second
	MaxAttempts = 6

	// Tasks start in rounds. Half of each round shares one BatchScheduleTasks call.
	round = 20
	// roundsWaiting bounds the rounds that are not yet accepted, so that an outage holds up the rest.
	roundsWaiting = 25
)

// Workload drives one set of nodes.
type Workload struct {
	history.Recorder
	seed     uint64
	nodes    []node
	db       *sql.DB // the application's: outbox, inbox and effects
	receiver *receiver
	started  int // tasks, in earlier runs
}

// Run starts count more tasks at perSecond, and returns when their callers are done.
func (w *Workload) Run(ctx context.Context, count, perSecond int) {
	var callers sync.WaitGroup
	defer callers.Wait()
	pace := rate.NewLimiter(rate.Limit(perSecond), 2*round)
	waiting := make(chan struct{}, roundsWaiting)
	begin, end := w.started, w.started+count
	w.started = end
	for first := begin; first < end && pace.WaitN(ctx, round) == nil; first += round {
		// New orders wait their turn behind the callbacks, so a slow machine makes a longer drill, not a backlog.
		w.receiver.slots <- struct{}{}
		w.receiver.leave()
		waiting <- struct{}{}
		var batch []*order
		for n := first; n < min(first+round, end); n++ {
			if o := w.newOrder(n); n%2 == 0 {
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

// order is one task's caller. Its choices depend only on the seed and its number.
type order struct {
	*Workload
	id     string
	random *rand.Rand
	script script
	delay  time.Duration
	due    history.Time
	node   int // for the next call
}

func (w *Workload) newOrder(n int) *order {
	random := rand.New(rand.NewPCG(w.seed, uint64(n)))
	o := &order{Workload: w, id: fmt.Sprintf("order-%07d", n), random: random, script: newScript(random), node: random.IntN(len(w.nodes))}
	if !o.chance(3) {
		o.delay = o.upTo(6 * time.Second)
	}
	o.due = wholeMillis(history.Now().Add(o.delay))
	return o
}

func (o *order) chance(percent int) bool { return o.random.IntN(100) < percent }

func (o *order) upTo(d time.Duration) time.Duration {
	return time.Duration(o.random.Int64N(d.Milliseconds())) * time.Millisecond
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
		o.schedule(ctx, false)
		both.Wait()
	case kind < 22: // a caller that repeats itself, to another node
		o.schedule(ctx, true)
		o.schedule(ctx, true)
		o.followUp(ctx)
	default:
		o.schedule(ctx, o.chance(50))
		o.followUp(ctx)
	}
}

// followUp is what becomes of a scheduled order. Most calls are aimed at the due instant.
func (o *order) followUp(ctx context.Context) {
	aim := o.due.Add(o.upTo(40*time.Millisecond) - 20*time.Millisecond)
	switch kind := o.random.IntN(100); {
	case o.script == refuseFirst:
		if sleepUntil(ctx, aim.Add(o.upTo(time.Second))); kind < 70 {
			o.replay(ctx)
		} else if kind < 85 {
			o.cancel(ctx)
		}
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
	case kind < 37: // later
		sleepUntil(ctx, aim)
		o.reschedule(ctx, o.due.Add(o.upTo(3*time.Second)))
	case kind < 40: // sooner
		o.reschedule(ctx, o.due.Add(-o.upTo(o.delay+time.Millisecond)))
	}
}

func sleepUntil(ctx context.Context, t history.Time) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(t.Time())):
	}
}
