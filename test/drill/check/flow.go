package check

import (
	"time"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// These checks are of flow control: what delayd does when a receiver is down, or has too few workers.
const (
	// spentPerNode is the retries that a node may spend before it knows of an outage.
	spentPerNode = 25
	// probesPerSecond is what each node may send to learn whether an outage is over.
	probesPerSecond = 5
)

// ReceiverOutage is what a queue did while its receiver was down.
type ReceiverOutage struct {
	Harm history.Harm
	// Attempts counts all that started. A probe is one that the outage does not allow by itself:
	// any but a task's first in it, or with no connection, any at all.
	Attempts, Probes int
	LateProbes       int // in the second half
	Spent            int // retries
}

// outagesHeld: an outage of the receiver costs next to no retries. A receiver that answers 503 sees each
// task once, and a few probes. With one that refuses connections, only the probes are claimed.
func (c *checker) outagesHeld() {
	for _, f := range c.History.Faults {
		if f.Harm != history.ReceiverDown && f.Harm != history.NoConnection {
			continue
		}
		o, half := c.during(f), f.To.Sub(f.From)/2
		c.ReceiverOutages = append(c.ReceiverOutages, o)
		discovery, inHalf := c.Nodes*spentPerNode, int(half.Seconds()*float64(c.Nodes*probesPerSecond))
		if o.Spent > discovery {
			c.violate(OutageHeld, "%s: the outage at %s cost %d retries; the limit is %d", f.Queue, f.From, o.Spent, discovery)
		}
		if most := discovery + 2*inHalf; o.Probes > most {
			c.violate(OutageHeld, "%s: the outage at %s saw %d probes; the limit is %d", f.Queue, f.From, o.Probes, most)
		}
		if o.LateProbes > inHalf {
			c.violate(OutageHeld, "%s: the outage at %s saw %d probes in its last %s; the limit is %d", f.Queue, f.From, o.LateProbes, half, inHalf)
		}
	}
}

func (c *checker) during(f history.Fault) ReceiverOutage {
	o, middle := ReceiverOutage{Harm: f.Harm}, f.From.Add(f.To.Sub(f.From)/2)
	for _, t := range c.History.Tasks {
		if t.Queue != f.Queue {
			continue
		}
		probe := f.Harm == history.NoConnection
		for _, try := range tries(t, f.Harm) {
			if !f.Has(try.At) {
				continue
			}
			o.Attempts++
			if probe {
				if o.Probes++; try.At >= middle {
					o.LateProbes++
				}
			}
			if recorded(t, try.Attempt).Result == task.Failed {
				o.Spent++
			}
			probe = true
		}
	}
	return o
}

// tries returns a task's callbacks. If the receiver took no connections, the store's claims stand in for them.
func tries(t *history.Task, harm history.Harm) (claims []history.Callback) {
	if harm != history.NoConnection {
		return t.Callbacks
	}
	for _, e := range events(t) {
		if e.Type == task.Attempted {
			claims = append(claims, history.Callback{At: history.At(e.At), Attempt: e.Attempt})
		}
	}
	return claims
}

// Wave is how a receiver with few workers got through a wave of tasks.
type Wave struct {
	Tasks, Repeats int
	Work, Took     time.Duration
}

// waveLimit is how long a wave may take, given the time that its work needs.
func waveLimit(work history.Span) time.Duration { return work.To.Sub(work.From) * 3 / 2 }

// findsCapacity: every task of a wave succeeds within 1.5 times what the work needs,
// and no node repeats more requests than it may have in flight.
func (c *checker) findsCapacity() {
	for _, f := range c.History.Faults {
		if f.Harm != history.Wave {
			continue
		}
		w, began, ended := Wave{Work: f.To.Sub(f.From)}, f.From.Add(Promised), f.From
		for _, t := range c.History.Tasks {
			if t.Queue != f.Queue || t.Final == nil || t.Final.DueAt != f.From {
				continue
			}
			if t.Final.State != task.Succeeded {
				c.violate(FindsCapacity, "%s: it is %s, though the receiver is healthy", t.ID, t.Final.State)
			}
			w.Tasks, w.Repeats = w.Tasks+1, w.Repeats+max(len(t.Callbacks)-1, 0)
			for _, cb := range t.Callbacks {
				began, ended = min(began, cb.At), max(ended, cb.Answered)
			}
		}
		w.Took = ended.Sub(began)
		c.Waves = append(c.Waves, w)
		if w.Took-merged(c.storeDown, c.overloads).within(began, ended) > waveLimit(f.Span) {
			c.violate(FindsCapacity, "the wave at %s took %s, for %s of work", f.From, w.Took, w.Work)
		}
		if most := c.Nodes * c.Queues[f.Queue].MaxConcurrency; w.Repeats > most {
			c.violate(FindsCapacity, "the wave at %s repeated %d requests; the limit is %d", f.From, w.Repeats, most)
		}
	}
}
