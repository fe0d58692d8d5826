package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/dispatch/flow"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	claimBatch = 1000
	// safeClaim is how many tasks fit one claim whatever their size.
	safeClaim = store.ClaimBytes / task.MaxPayload
	// Once a node's attempts have nodePayloadLimit bytes, only couriers below the floor may claim.
	nodePayloadLimit    = 64 << 20
	courierPayloadFloor = 1 << 20
	// claimGap lets hints gather, so that a steady trickle does not cost a commit
	// each. The first claim after a lull waits for nothing.
	claimGap = 4 * time.Millisecond
	// startWithin is how soon after its claim an attempt must start, for its
	// timeout and its record to fit in the lease. Otherwise it is handed back.
	startWithin = task.LeaseMargin - 1500*time.Millisecond
	idle        = time.Hour
	// lookAgain is how soon a courier with no room looks again, since the concurrency limit also rises with time.
	lookAgain = 250 * time.Millisecond
	// passOnGap keeps a hint that no node wants from going round at full speed.
	passOnGap = 10 * time.Millisecond
)

func (c *courier) claimLoop(ctx context.Context) {
	timer := time.NewTimer(idle)
	defer timer.Stop()
	for ctx.Err() == nil {
		wait, err := c.claimOnce(ctx)
		if wait > 0 || err != nil {
			c.pullers.dismiss(func(call *puller) bool { return call.looked }) // there is nothing for them just now
		}
		if err != nil {
			c.warn(ctx, "claiming", err)
			loop.Sleep(ctx, storeRetry)
			continue
		}
		wait = min(wait, c.release(startWithin), c.fair.untilPage())
		if wait <= 0 {
			continue
		}
		timer.Reset(wait)
		select {
		case <-ctx.Done():
		case <-c.changed:
		case <-timer.C:
		}
	}
}

// lineup says which tasks to claim next. It is wakeups, or in a fair queue the fairLine.
type lineup interface {
	count(ctx context.Context, n int) (int, error)
	take(ctx context.Context, n int) ([]task.Hint, source, error)
}

// claimOnce makes at most one claim. It returns how long to wait, unless something changes, before the next.
func (c *courier) claimOnce(ctx context.Context) (time.Duration, error) {
	q, state := c.queue.Load(), c.flow.State(time.Now())
	c.workers.resize(state.Concurrency)
	c.concurrency.Set(float64(state.Concurrency))
	wanted, look, expected := c.pullers.demand(c.claimSize)
	keepsTurns := !c.fair.empty() && -expected < max(q.Timeout, time.Minute) // for a worker that is busy, and will be back
	noWorker := q.Pull != nil && wanted == 0 && !keepsTurns
	switch {
	case noWorker && expected > 0 && dispatches(q):
		return expected, nil
	case noWorker, !dispatches(q):
		c.standStill(ctx, q)
		return idle, nil
	case state.Unreachable:
		c.standStill(ctx, q)
		return c.probe(ctx, q, state)
	}

	next, ready, err := c.lineUp(ctx, view{q, state.Open}, look)
	switch {
	case err != nil:
		return 0, err
	case !ready && state.Open:
		return c.probe(ctx, q, state)
	case !ready, c.unrecorded.count.Load() >= unrecordedLimit, c.tooMuchPayload():
		return idle, nil
	}
	room := wanted
	if q.Pull == nil {
		room = c.room(q, state)
	}
	if room == 0 {
		return lookAgain, nil
	}
	return c.claimNext(ctx, view{q, state.Open}, next, room)
}

// lineUp returns where the next tasks come from, and whether there may be any. With look, it does not wait for hints.
func (c *courier) lineUp(ctx context.Context, v view, look bool) (next lineup, ready bool, err error) {
	// Whenever it may have passed tasks over, the courier reads the store from the start.
	last := c.wakeups.view
	if last.Queue == nil || last.breakerOpen && !v.breakerOpen || last.Fair != v.Fair || look && c.fair.empty() {
		c.wakeups.readFrom(0)
	}
	if v.Fair {
		err = c.fair.fill(ctx, v)
		return &c.fair, c.fair.turns.Count(1, c.groupRoom) > 0, err
	}
	c.fair.reset()
	if v.MaxRate > 0 && v.MaxRate < scarceRate {
		c.wakeups.fallBehind()
	}
	return &c.wakeups, c.wakeups.plan(v), nil
}

// room returns how many tasks the workers can take.
func (c *courier) room(q *queue.Queue, state flow.State) int {
	room := min(c.workers.room(view{q, state.Open}.perRequest(), state.Concurrency == q.MaxConcurrency), c.claimSize)
	if state.Open {
		turns := int((2*lookAgain - state.Booked).Seconds() * flow.OpenRate)
		room = max(min(room, turns), 0)
	}
	return room
}

// groupRoom returns how many more of a group's tasks may be claimed. Workers that pull have no slots here.
func (c *courier) groupRoom(group string) int {
	if c.wakeups.view.Pull != nil {
		return claimBatch
	}
	return c.workers.groupRoom(group) * c.wakeups.view.perRequest()
}

// claimNext claims and starts up to room tasks, as max_rate allows.
func (c *courier) claimNext(ctx context.Context, v view, next lineup, room int) (time.Duration, error) {
	q := v.Queue
	if q.MaxRate > 0 {
		starts, wait, err := c.pacer.allow(ctx, q.MaxRate, room, next.count)
		if starts == 0 {
			return wait, err
		}
		room = starts
	}

	began := time.Now()
	hints, source, err := next.take(ctx, room)
	if len(hints) == 0 {
		return 0, err
	}
	jobs, err := c.claim(ctx, q, hints, source, v.breakerOpen)
	if err != nil {
		c.wakeups.putFirst(hints, source)
		return 0, err
	}
	c.start(v, jobs)
	if len(hints) < room {
		loop.Sleep(ctx, claimGap-time.Since(began))
	} else if len(jobs) == 0 && source == byBackend {
		// Another node is ahead on the same hints. The store knows how far.
		c.wakeups.fallBehind()
	}
	return 0, nil
}

// standStill drops what a courier has lined up, while it is to send nothing but probes.
func (c *courier) standStill(ctx context.Context, q *queue.Queue) {
	c.release(0)
	c.fair.reset()
	if woken := c.wakeups.forget(); !q.Paused {
		c.passOn(ctx, woken)
	}
}

// passOn gives the backend one hint for those that this node will not use, since
// some backends wake only one node, and another may be able to. It goes round
// until a node takes it, or the sweep would have found its tasks.
func (c *courier) passOn(ctx context.Context, woken []task.Hint) {
	earliest, stale := task.Forever, c.Store.Now().Add(-sweepGrace)
	for _, h := range woken {
		if h.At > stale {
			earliest = min(earliest, h.At)
		}
	}
	if earliest != task.Forever {
		c.Backend.Arm([]task.Hint{{Queue: c.num, At: earliest}})
		loop.Sleep(ctx, passOnGap)
	}
}

func (c *courier) claim(ctx context.Context, q *queue.Queue, hints []task.Hint, source source, leaveParked bool) ([]job, error) {
	if len(hints) == 0 {
		return nil, nil
	}
	ids := task.IDsOf(hints)
	slices.Sort(ids)
	if c.MayClaim != nil {
		c.MayClaim(ctx, q.Name)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	sent := time.Now()
	// A claim that is cut short by a shutdown would strand its tasks for a lease.
	claimed, err := c.Store.Claim(context.WithoutCancel(ctx), c.num, slices.Compact(ids),
		store.Terms{Lease: q.Lease(), Lead: leadOf(q), LeaveParked: leaveParked})
	if err != nil {
		c.claimSize = max(c.claimSize/4, safeClaim) // in case it was too much for the store
		return nil, err
	}
	c.claimSize = min(store.ClaimBytes/max(claimed.Largest, 1), claimBatch)
	c.wakeups.putFirst(claimed.Large, source)
	if len(claimed.Early) > 0 {
		c.Backend.Arm(claimed.Early)
		c.stale.raise() // the queue may have been paused
	}
	c.woken.WithLabelValues(string(source)).Add(float64(len(claimed.Won)))
	jobs := make([]job, len(claimed.Won))
	for i, t := range claimed.Won {
		jobs[i] = job{task: t, queue: q, claimed: sent, notBefore: time.Now().Add(t.NextAttemptAt.Sub(claimed.Now))}
		c.addPayload(len(t.Payload))
	}
	jobs = c.dropExpired(q, jobs)
	if q.MaxRate > 0 {
		c.pacer.assign(jobs)
	}
	return jobs, nil
}

// addPayload counts bytes in when their task is claimed, and out when its attempt ends.
func (c *courier) addPayload(bytes int) {
	c.payload.Add(int64(bytes))
	c.nodePayload.Add(int64(bytes))
}

// tooMuchPayload says to claim no more for now. A courier may always have a little, so that no queue holds up another.
func (c *courier) tooMuchPayload() bool {
	return c.nodePayload.Load() >= nodePayloadLimit && c.payload.Load() >= courierPayloadFloor
}

// release hands back the claimed tasks that have waited for longer than
// patience, and returns how soon the next one will have.
func (c *courier) release(patience time.Duration) time.Duration {
	jobs, next := c.workers.takeStale(patience)
	c.handBack(jobs)
	return next
}
