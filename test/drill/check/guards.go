package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// These checks are of what guards a receiver: the hold, and max_rate.
const (
	// diesWithin is over twice what a bad task needs for its timeouts and backoffs.
	diesWithin = 30 * time.Second
	// spentPerNode is the retries that a node may spend before it knows of an outage.
	spentPerNode = 25
	// Once an outage is half over, a node may send probesPerSecond, and what is left of its quickProbes.
	quickProbes     = 200
	probesPerSecond = 5
	// rateSlack is how much of max_rate may arrive at once: each node can be late with the turns that it has reserved.
	rateSlack = time.Second
)

// noBadNeighbour: tasks that always find the receiver unavailable die, and delay no others.
func (c *checker) noBadNeighbour(t *history.Task) error {
	if t.Bad {
		return c.dies(t)
	}
	for w := range c.waits(t) {
		if !c.Queues[t.Queue].Holds || !c.badTasks.touch(w.from, w.to) {
			continue
		}
		waited := c.unexcused(t, w.from, w.to)
		if c.WorstNeighbour = max(c.WorstNeighbour, waited); waited > Promised {
			return fmt.Errorf("attempt %d waited %s beside bad tasks, from %s", w.attempt, waited, w.from)
		}
	}
	return nil
}

func (c *checker) dies(t *history.Task) error {
	if t.Final == nil {
		return nil // which is for durable to judge
	}
	if t.Final.State != task.Dead {
		return fmt.Errorf("it always fails, and is %s after %d attempts", t.Final.State, t.Final.Attempts)
	}
	died := history.At(recorded(t, t.Final.Attempts).At)
	if c.unexcused(t, t.Final.DueAt, died) > diesWithin {
		return fmt.Errorf("it always fails, and lived for %s and %d attempts", died.Sub(t.Final.DueAt), t.Final.Attempts)
	}
	return nil
}

// ReceiverOutage is what a queue that holds did while its receiver was down.
type ReceiverOutage struct {
	Due                    int // tasks
	Requests, LateRequests int // in all, and in the second half
	Spent                  int // retries
}

// outagesHeld: an outage of the receiver costs next to no retries, and the receiver is left in peace.
func (c *checker) outagesHeld() {
	for _, span := range harmed(c.History, history.ReceiverDown) {
		half := span.To.Sub(span.From) / 2
		for name, q := range c.Queues {
			if !q.Holds {
				continue
			}
			o := c.during(name, span, history.Span{From: span.From.Add(half), To: span.To})
			c.ReceiverOutages = append(c.ReceiverOutages, o)
			discovery := c.Nodes * spentPerNode
			if o.Spent > discovery {
				c.violate(OutageHeld, "the outage at %s cost %d retries; the limit is %d", span.From, o.Spent, discovery)
			}
			if o.Requests > o.Due+discovery {
				c.violate(OutageHeld, "the outage at %s saw %d requests for %d tasks", span.From, o.Requests, o.Due)
			}
			quickLeft := max(c.Nodes*quickProbes-(o.Requests-o.LateRequests), 0)
			if most := int(half.Seconds()*float64(c.Nodes*probesPerSecond)) + quickLeft; o.LateRequests > most {
				c.violate(OutageHeld, "the outage at %s saw %d requests in its last %s; the limit is %d", span.From, o.LateRequests, half, most)
			}
		}
	}
}

func (c *checker) during(queue string, outage, secondHalf history.Span) ReceiverOutage {
	o := ReceiverOutage{Due: fellDue(c.History, queue, outage)}
	for _, t := range c.History.Tasks {
		for _, cb := range t.Callbacks {
			if t.Queue != queue || !outage.Has(cb.At) {
				continue
			}
			if o.Requests++; secondHalf.Has(cb.At) {
				o.LateRequests++
			}
			if recorded(t, cb.Attempt).Result == task.Failed && !t.Bad { // which would have failed anyway
				o.Spent++
			}
		}
	}
	return o
}

// maxRate: no stretch of time, short or long, brought more requests than max_rate allows.
func (c *checker) maxRate() {
	arrivals := map[string][]history.Time{}
	for _, t := range c.History.Tasks {
		for _, cb := range t.Callbacks {
			// An overloaded receiver notes arrivals late, and in a heap.
			if c.Queues[t.Queue].MaxRate > 0 && !c.overloads.touch(cb.At, cb.At) {
				arrivals[t.Queue] = append(arrivals[t.Queue], cb.At)
			}
		}
	}
	for queue, times := range arrivals {
		slices.Sort(times)
		rate, first := c.Queues[queue].MaxRate, 0 // first is where the present excess began
		for i, at := range times {
			took := at.Sub(times[first])
			excess := float64(i-first) - rate*took.Seconds()
			if excess > rate*rateSlack.Seconds() {
				c.violate(MaxRate, "%s: %d requests in %s from %s; max_rate is %g", queue, i-first+1, took, times[first], rate)
				break
			}
			if excess < 0 {
				first = i
			}
		}
	}
}
