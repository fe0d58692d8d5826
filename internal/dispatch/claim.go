package dispatch

import (
	"context"
	"slices"
	"time"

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
)

func (c *courier) claimLoop(ctx context.Context) {
	timer := time.NewTimer(idle)
	defer timer.Stop()
	for ctx.Err() == nil {
		wait, err := c.claimPass(ctx)
		if wait > 0 || err != nil {
			c.pullers.dismiss(func(call *puller) bool { return call.looked }) // there is nothing for them just now
		}
		if err != nil {
			c.warn(ctx, "claiming", err)
			task.Sleep(ctx, storeRetry)
			continue
		}
		wait = min(wait, c.release(startWithin))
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

// claimPass makes at most one claim. It returns how long to wait, unless something changes, before the next.
func (c *courier) claimPass(ctx context.Context) (time.Duration, error) {
	q, h := c.queue.Load(), c.hold.state()
	wanted, look, expected := c.pullers.demand(c.claimSize)
	switch {
	case q.Pull != nil && wanted == 0 && expected > 0:
		return expected, nil
	case q.Pull != nil && wanted == 0, !dispatches(q), q.Pull == nil && h.holding():
		return c.standStill(ctx, q, h)
	}
	if c.stoodStill || look {
		c.stoodStill = false
		c.wakeups.readFrom(0)
	}
	if q.MaxRate > 0 && q.MaxRate < scarceRate {
		c.wakeups.fallBehind()
	}
	if !c.wakeups.plan(q) || c.ends.full() || c.tooMuchPayload() {
		return idle, nil
	}
	room := wanted
	if q.Pull == nil {
		concurrency := h.concurrency(q.MaxConcurrency)
		room = min(c.workers.room(concurrency, concurrency == q.MaxConcurrency), c.claimSize)
	}
	if room == 0 {
		return rampStep, nil
	}
	if q.MaxRate > 0 {
		starts, wait, err := c.pacer.allow(ctx, q.MaxRate, room, c.wakeups.count)
		if starts == 0 {
			return wait, err
		}
		room = starts
	}

	began := time.Now()
	hints, source, err := c.wakeups.take(ctx, room)
	if len(hints) == 0 {
		return 0, err
	}
	jobs, err := c.claim(ctx, q, hints, source)
	if err != nil {
		c.wakeups.putFirst(hints, source)
		return 0, err
	}
	c.start(q, jobs)
	if len(hints) < room {
		task.Sleep(ctx, claimGap-time.Since(began))
	} else if len(jobs) == 0 && source == byBackend {
		// Another node is ahead on the same hints. The store knows how far.
		c.wakeups.fallBehind()
	}
	return 0, nil
}

// standStill is the claim pass of a courier that sends nothing, or only probes.
func (c *courier) standStill(ctx context.Context, q *queue.Queue, h holdState) (wait time.Duration, err error) {
	c.stoodStill = true
	c.release(0)
	woken := c.wakeups.forget()
	if q.Paused {
		return idle, nil
	}
	wait = idle
	if dispatches(q) && q.Pull == nil {
		wait, err = c.probe(ctx, q, h, woken)
	}
	c.passOn(ctx, woken)
	return wait, err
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
		task.Sleep(ctx, quickProbeGap)
	}
}

func (c *courier) claim(ctx context.Context, q *queue.Queue, hints []task.Hint, source source) ([]job, error) {
	ids := make([]string, len(hints))
	for i, h := range hints {
		ids[i] = h.ID
	}
	slices.Sort(ids)
	if c.MayClaim != nil {
		c.MayClaim(ctx, q.Name)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	sent := time.Now()
	// A claim that is cut short by a shutdown would strand its tasks for a lease.
	claimed, err := c.Store.Claim(context.WithoutCancel(ctx), c.num, slices.Compact(ids), q.Lease(), leadOf(q))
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
