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
	// Once a node's attempts have nodePayloadLimit bytes, only lanes below the floor may claim.
	nodePayloadLimit = 64 << 20
	lanePayloadFloor = 1 << 20
	// claimGap lets hints gather, so that a steady trickle does not cost a commit
	// each. The first claim after a lull waits for nothing.
	claimGap = 4 * time.Millisecond
	// startWithin is how soon after its claim an attempt must start, for its
	// timeout and its record to fit in the lease. Otherwise it is handed back.
	startWithin = task.LeaseMargin - 1500*time.Millisecond
	idle        = time.Hour
)

func (l *lane) claimLoop(ctx context.Context) {
	timer := time.NewTimer(idle)
	defer timer.Stop()
	for ctx.Err() == nil {
		wait, err := l.claimPass(ctx)
		if err != nil {
			l.warn(ctx, "claiming", err)
			sleep(ctx, storeRetry)
			continue
		}
		wait = min(wait, l.release(startWithin))
		if wait <= 0 {
			continue
		}
		timer.Reset(wait)
		select {
		case <-ctx.Done():
		case <-l.changed:
		case <-timer.C:
		}
	}
}

// claimPass makes at most one claim. It returns how long to wait, unless something changes, before the next.
func (l *lane) claimPass(ctx context.Context) (time.Duration, error) {
	q, h := l.queue.Load(), l.hold.state()
	if !dispatches(q) || h.holding() {
		return l.standStill(ctx, q, h)
	}
	if l.stoodStill {
		l.stoodStill = false
		l.wakeups.readFrom(0)
	}
	if q.MaxRate > 0 && q.MaxRate < scarceRate {
		l.wakeups.fallBehind()
	}
	if !l.wakeups.plan() || l.ends.full() || l.tooMuchPayload() {
		return idle, nil
	}
	concurrency := h.concurrency(q.MaxConcurrency)
	room := min(l.workers.room(concurrency, concurrency == q.MaxConcurrency), l.claimSize)
	if room == 0 {
		return rampStep, nil
	}
	if q.MaxRate > 0 {
		starts, wait, err := l.pacer.allow(ctx, q.MaxRate, room, l.wakeups.count)
		if starts == 0 {
			return wait, err
		}
		room = starts
	}

	began := time.Now()
	hints, source, err := l.wakeups.take(ctx, room)
	if len(hints) == 0 {
		return 0, err
	}
	jobs, err := l.claim(ctx, q, hints, source)
	if err != nil {
		l.wakeups.putFirst(hints, source)
		return 0, err
	}
	l.start(jobs)
	if len(hints) < room {
		sleep(ctx, claimGap-time.Since(began))
	} else if len(jobs) == 0 && source == byBackend {
		// Another node is ahead on the same hints. The store knows how far.
		l.wakeups.fallBehind()
	}
	return 0, nil
}

// standStill is the claim pass of a lane that sends nothing, or only probes.
func (l *lane) standStill(ctx context.Context, q *queue.Queue, h holdState) (wait time.Duration, err error) {
	l.stoodStill = true
	l.release(0)
	woken := l.wakeups.forget()
	if q.Paused {
		return idle, nil
	}
	wait = idle
	if dispatches(q) {
		wait, err = l.probe(ctx, q, h, woken)
	}
	l.passOn(ctx, woken)
	return wait, err
}

// passOn gives the backend one hint for those that this node will not use, since
// some backends wake only one node, and another may be able to. It goes round
// until a node takes it, or the sweep would have found its tasks.
func (l *lane) passOn(ctx context.Context, woken []task.Hint) {
	earliest, stale := task.Forever, l.Store.Now().Add(-sweepGrace)
	for _, h := range woken {
		if h.At > stale {
			earliest = min(earliest, h.At)
		}
	}
	if earliest != task.Forever {
		l.Backend.Arm([]task.Hint{{Queue: l.num, At: earliest}})
		sleep(ctx, quickProbeGap)
	}
}

func (l *lane) claim(ctx context.Context, q *queue.Queue, hints []task.Hint, source source) ([]job, error) {
	ids := make([]string, len(hints))
	for i, h := range hints {
		ids[i] = h.ID
	}
	slices.Sort(ids)
	if l.MayClaim != nil {
		l.MayClaim(ctx, q.Name)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	sent := time.Now()
	// A claim that is cut short by a shutdown would strand its tasks for a lease.
	claimed, err := l.Store.Claim(context.WithoutCancel(ctx), l.num, slices.Compact(ids), q.Lease())
	if err != nil {
		l.claimSize = max(l.claimSize/4, safeClaim) // in case it was too much for the store
		return nil, err
	}
	l.claimSize = min(store.ClaimBytes/max(claimed.Largest, 1), claimBatch)
	l.wakeups.putFirst(claimed.Large, source)
	if len(claimed.Early) > 0 {
		l.Backend.Arm(claimed.Early)
		l.stale.raise() // the queue may have been paused
	}
	l.woken.WithLabelValues(string(source)).Add(float64(len(claimed.Won)))
	jobs := make([]job, len(claimed.Won))
	for i, t := range claimed.Won {
		jobs[i] = job{task: t, queue: q, claimed: sent}
		l.addPayload(len(t.Payload))
	}
	if q.MaxRate > 0 {
		l.pacer.assign(jobs)
	}
	return jobs, nil
}

// addPayload counts bytes in when their task is claimed, and out when its attempt ends.
func (l *lane) addPayload(bytes int) {
	l.payload.Add(int64(bytes))
	l.nodePayload.Add(int64(bytes))
}

// tooMuchPayload says to claim no more for now. A lane may always have a little, so that no queue holds up another.
func (l *lane) tooMuchPayload() bool {
	return l.nodePayload.Load() >= nodePayloadLimit && l.payload.Load() >= lanePayloadFloor
}

// release hands back the claimed tasks that have waited for longer than
// patience, and returns how soon the next one will have.
func (l *lane) release(patience time.Duration) time.Duration {
	jobs, next := l.workers.takeStale(patience)
	for _, j := range jobs {
		l.conclude(j, task.Report{Result: task.Released})
	}
	return next
}
