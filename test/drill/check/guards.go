package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// These checks are of how tasks share a queue, and of what guards its receiver.
const (
	// diesWithin is over twice what a bad task needs for its timeouts and backoffs.
	diesWithin = 30 * time.Second
	// rateSlack is how much of max_rate may arrive at once: each node can be late with the turns that it has reserved.
	rateSlack = time.Second
)

// noBadNeighbour: tasks that always fail die, and delay no others.
func (c *checker) noBadNeighbour(t *history.Task) error {
	if t.Bad {
		return c.dies(t)
	}
	for w := range c.waits(t) {
		if !c.neighbours[t.Queue].touch(w.from, w.to) {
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
	if t.Final == nil || t.Final.State == task.Cancelled || asked(t, history.BulkCancel) {
		return nil // its end, or the time that it took, was not delayd's choice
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

// fairShare: the group that hangs held at most half of the slots. Each of its requests
// keeps a slot for the whole timeout, so those that came within half of that were open together.
func (c *checker) fairShare() {
	hung := slices.Sorted(slices.Values(c.Hung))
	for name, q := range c.Queues {
		most := c.Nodes * q.MaxConcurrency / 2
		for i := most; q.Fair && i < len(hung); i++ {
			if first := hung[i-most]; hung[i].Sub(first) < c.Timeout/2 && !c.troubles.touch(first, hung[i]) {
				c.violate(FairShare, "%s: one group held over %d slots at %s, which is half of them all", name, most, hung[i])
				break
			}
		}
	}
}

// batches: no request carried more than max_batch tasks, and a task spent a retry only
// for a result that named it, or for a request that it had to itself.
func (c *checker) batches(t *history.Task) (err error) {
	for _, cb := range t.Callbacks {
		if most := c.Queues[t.Queue].MaxBatch; cb.Batch > most {
			err = fmt.Errorf("attempt %d came in a batch of %d; max_batch is %d", cb.Attempt, cb.Batch, most)
		}
		if cb.Batch < 2 {
			continue
		}
		if cb.Mishap != "" {
			c.Mishaps[cb.Mishap]++
		}
		if recorded(t, cb.Attempt).Result == task.Failed && (cb.Mishap != "" || cb.Answer != task.Failed) {
			err = fmt.Errorf("attempt %d spent a retry in a batch of %d, and no result named it as failed", cb.Attempt, cb.Batch)
		}
	}
	return err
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
