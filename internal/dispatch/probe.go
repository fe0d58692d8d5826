package dispatch

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	// The first quickProbes untried tasks of a hold go quickProbeGap apart, to find
	// a good one among bad ones soon. After so many failures it is an outage, and they go probeGap apart.
	quickProbes   = 200
	quickProbeGap = 10 * time.Millisecond
	probeGap      = 500 * time.Millisecond
	// A task that may have been tried before goes every anyProbeGap.
	anyProbeGap = 2 * time.Second
	// A sample of untried tasks is drawn from pages of samplePage, at most every sampleGap.
	samplePage = 2000
	quickDraw  = 50
	sampleGap  = 250 * time.Millisecond
	// By sampleLasts, other nodes may have tried what is left of a sample.
	sampleLasts = 750 * time.Millisecond
	// holdLapses is how long a hold lasts with no task to probe with.
	holdLapses = 30 * time.Second
)

// prober picks the tasks with which a courier that is holding tries the target. It
// prefers untried ones, from all over the backlog, since bad tasks tend to lie together.
// There is a new one for each hold, and only the claim loop touches it.
type prober struct {
	index *index
	hold  time.Time // when the hold began

	sample           []task.Hint
	looked           task.Millis // what fell due since is new to it
	walked           task.Cursor // through the older ones, round and round
	untried          int         // probes so far
	lastUntried      time.Time
	lastAny, sampled time.Time
}

func newProber(x *index, hold time.Time) *prober {
	return &prober{index: x, hold: hold, looked: x.store.Now(), lastUntried: hold, lastAny: hold}
}

// probe is the claim pass of a courier that is holding. woken is the hints that have come since the last.
func (c *courier) probe(ctx context.Context, q *queue.Queue, h holdState, woken []task.Hint) (time.Duration, error) {
	if c.prober == nil || c.prober.hold != h.since {
		c.prober = newProber(c.index, h.since)
	}
	if c.workers.room(q.MaxConcurrency, false) == 0 || c.tooMuchPayload() {
		return idle, nil
	}
	if wait := c.pacer.blocked(q.MaxRate); wait > 0 {
		return wait, nil
	}
	hints, wait, err := c.prober.pick(ctx, woken)
	if len(hints) == 0 {
		if err == nil && time.Since(c.prober.lastUntried) > holdLapses && time.Since(c.prober.lastAny) > holdLapses {
			c.hold.endInDoubt()
		}
		return wait, err
	}
	if q.MaxRate > 0 {
		starts, wait, err := c.pacer.allow(ctx, q.MaxRate, 1, func(context.Context, int) (int, error) { return 1, nil })
		if starts == 0 {
			return wait, err
		}
	}
	jobs, err := c.claim(ctx, q, hints, byBacklog)
	for i := range jobs {
		jobs[i].probe = true
	}
	c.start(q, jobs)
	return 0, err
}

// pick returns one task, or else how long to wait.
func (p *prober) pick(ctx context.Context, woken []task.Hint) ([]task.Hint, time.Duration, error) {
	// Only by a hint can this node get a task before one that is not holding does.
	if time.Since(p.lastAny) >= anyProbeGap && len(woken) > 0 && woken[0].ID != "" {
		p.lastAny = time.Now()
		return woken[:1], 0, nil
	}
	gap := probeGap
	if p.untried < quickProbes {
		gap = quickProbeGap
	}
	if wait := gap - time.Since(p.lastUntried); wait > 0 {
		return nil, wait, nil
	}
	if len(p.sample) == 0 || time.Since(p.sampled) > sampleLasts {
		if wait := max(gap, sampleGap) - time.Since(p.sampled); wait > 0 {
			return nil, wait, nil
		}
		if retry, err := p.oldestRetry(ctx); len(retry) > 0 || err != nil {
			return retry, 0, err
		}
		if err := p.draw(ctx); len(p.sample) == 0 {
			return nil, sampleGap, err
		}
	}
	picked := p.sample[:1]
	p.sample, p.untried, p.lastUntried = p.sample[1:], p.untried+1, time.Now()
	return picked, 0, nil
}

// oldestRetry stands in for a hint when none has come. A held task goes to the back, so each is another.
func (p *prober) oldestRetry(ctx context.Context) ([]task.Hint, error) {
	if time.Since(p.lastAny) < anyProbeGap+probeGap {
		return nil, nil
	}
	rows, err := p.index.waiting(ctx, task.Retrying, task.Cursor{}, p.index.store.Now(), 1)
	if len(rows) > 0 {
		p.lastAny = time.Now()
	}
	return store.HintsOf(rows), err
}

// draw takes a new sample of untried tasks: from those that have just fallen due, and from the next page of older ones.
func (p *prober) draw(ctx context.Context) error {
	now := p.index.store.Now()
	p.sampled = time.Now()
	recent, err := p.index.unattended(ctx, task.Cursor{At: p.looked + 1}, now, samplePage)
	if err != nil {
		return err
	}
	older, err := p.index.unattended(ctx, p.walked, p.looked, samplePage)
	if err != nil {
		return err
	}
	p.looked, p.walked = now, task.Cursor{}
	if len(older) == samplePage {
		p.walked = older[samplePage-1].Cursor()
	}
	size := 1
	if p.untried < quickProbes {
		size = quickDraw
	}
	p.sample = slices.Concat(spread(recent, size), spread(older, size))
	return nil
}

// spread returns up to n of the tasks that have never failed, evenly apart, in a random order.
func spread(rows []store.Due, n int) []task.Hint {
	rows = slices.DeleteFunc(rows, func(row store.Due) bool { return row.Failed || row.Running })
	n = min(n, len(rows))
	picked := make([]task.Hint, n)
	for i, part := range rand.Perm(n) {
		from, to := part*len(rows)/n, (part+1)*len(rows)/n
		picked[i] = rows[from+rand.N(to-from)].Hint
	}
	return picked
}
