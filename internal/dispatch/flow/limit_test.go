package flow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/task"
)

const most, timeout = 64, 10 * time.Second

// receiver has some workers and a line. A request takes between two times, and is served even after it has timed out.
type receiver struct {
	workers        int
	least, longest time.Duration
	coldStart      time.Duration // the most for which it stalls at first
}

type flight struct {
	Ticket
	ends   time.Time
	report task.Report
}

type node struct {
	Control
	flights        []flight
	joins, sharing time.Time
}

// wave sends tasks as fast as some nodes' Controls allow. It returns the time taken over the time that the work needs.
func (r receiver) wave(seed uint64, nodeCount, slots, tasks int) (stretch float64, repeats int) {
	random, began := rand.New(rand.NewPCG(seed, 1)), time.Unix(1e9, 0)
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d) + 1)) }
	nodes := make([]node, nodeCount)
	for i := range nodes {
		nodes[i].Configure(slots, timeout, false)
		nodes[i].joins = began.Add(upTo(time.Duration(min(i, 1)) * timeout / 2))
	}
	stall := upTo(r.coldStart)
	free := slices.Repeat([]time.Duration{stall}, r.workers)
	var work time.Duration
	send := func(n *node, now time.Time) flight {
		takes, worker := r.least+upTo(r.longest-r.least), slices.Index(free, slices.Min(free))
		free[worker] = max(free[worker], now.Sub(began)) + takes
		if ends := began.Add(free[worker]); ends.Sub(now) < timeout {
			work += takes
			return flight{n.Start(now), ends, task.Report{Result: task.Accepted}}
		}
		return flight{n.Start(now), now.Add(timeout), task.Report{Result: task.Failed, Unavailable: true}}
	}
	var shown Line
	var shownAt time.Time
	now := began
	for unfinished := tasks; unfinished > 0 && now.Sub(began) < 20*time.Minute; now = now.Add(timeout / 500) {
		for i := range nodes {
			n := &nodes[i]
			n.flights = slices.DeleteFunc(n.flights, func(f flight) bool {
				if f.ends.After(now) {
					return false
				}
				if n.Finish(f.Ticket, "", f.report, now); f.report.Result == task.Failed {
					tasks, repeats = tasks+1, repeats+1
				} else {
					unfinished--
				}
				return true
			})
			if now.After(n.sharing) {
				n.sharing = now.Add(timeout / 10)
				if line, asks := n.Line(now); line.Spacing > 0 {
					shown, shownAt = line, now
				} else if asks && now.Sub(shownAt) < 2*timeout {
					n.LearnLine(shown, now)
				}
			}
			for ; tasks > 0 && !now.Before(n.joins) && len(n.flights) < n.State(now).Concurrency; tasks-- {
				n.flights = append(n.flights, send(n, now))
			}
		}
	}
	return (now.Sub(began) - stall).Seconds() / (work / time.Duration(r.workers)).Seconds(), repeats
}

func TestNodesThatShareAReceiverFindItsCapacity(t *testing.T) {
	const s, nodes, slots = time.Second, 3, 24
	for _, r := range []receiver{{8, 2 * s, 2 * s, 0}, {8, 2 * s, 2 * s, 3 * s}, {8, s, 3 * s, 0}} {
		for seed := range uint64(60) {
			stretch, repeats := r.wave(seed, nodes, slots, 240)
			assert.LessOrEqual(t, stretch, 1.5, "%v, seed %d", r, seed)
			assert.LessOrEqual(t, repeats, nodes*slots, "%v, seed %d", r, seed)
		}
	}
}

func TestTheLimitSuitsReceiversOfEveryKind(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		tasks, workers int
		least, longest time.Duration
		stretch        float64
		repeats        int
	}{
		{240, 8, 2 * s, 2 * s, 1.5, most},
		{240, 8, s, 3 * s, 1.5, most},
		{1000, 8, s, 3 * s, 1.5, most},
		{1000, 4, 0, 2 * s, 1.5, most},
		{1000, 16, 3 * s, 4 * s, 1.5, most},
		{1000, 8, s, s, 1.1, 0},
		// These have room for all.
		{2000, most, 8 * s, 8 * s, 1.1, 0},
		{2000, most, 3 * s, 5 * s, 1.1, 0},
		{2000, most, 3 * s, 7 * s, 1.1, 0},
		{2000, most, 4 * s, 8 * s, 1.1, 0},
		{2000, most, 0, 9 * s, 1.1, 0},
	} {
		t.Run(fmt.Sprintf("%d workers of %v to %v", c.workers, c.least, c.longest), func(t *testing.T) {
			for seed := range uint64(20) {
				stretch, repeats := receiver{c.workers, c.least, c.longest, 0}.wave(seed, 1, most, c.tasks)
				assert.LessOrEqual(t, stretch, c.stretch, "seed %d", seed)
				assert.LessOrEqual(t, repeats, c.repeats, "seed %d", seed)
			}
		})
	}
}

func TestATaskThatHangsDoesNotProlongACut(t *testing.T) {
	var c Control
	c.Configure(most, timeout, false)
	now, accepted := time.Unix(1e9, 0), task.Report{Result: task.Accepted}
	quick := func() {
		now = now.Add(time.Millisecond)
		c.Finish(c.Start(now), "good", accepted, now.Add(time.Millisecond))
	}
	quick()
	slow, hung := c.Start(now), []Ticket{c.Start(now), c.Start(now), c.Start(now)}
	now = now.Add(timeout * 6 / 10)
	quick()
	now = now.Add(timeout * 15 / 100) // the receiver stalls for a moment
	c.Finish(slow, "good", accepted, now)
	assert.Equal(t, 2, c.State(now).Concurrency)
	for range 10 {
		quick()
	}
	now = now.Add(timeout / 4)
	for _, ticket := range hung {
		c.Finish(ticket, "hung", task.Report{Result: task.Failed, Unavailable: true}, now)
	}
	assert.GreaterOrEqual(t, c.State(now).Concurrency, 10)
}
