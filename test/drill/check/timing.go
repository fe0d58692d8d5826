package check

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

const (
	// Promised is how late an attempt may be while the store is up, whatever else is down.
	Promised = 5 * time.Second
	// longestBackoff is every queue's.
	longestBackoff = time.Second
	// A backend that works keeps the median below precise. The sweep alone cannot.
	precise = 500 * time.Millisecond
	// enoughForMedian is the least number of attempts by which a calm stretch is judged.
	enoughForMedian = 200
)

// wait is the time from when an attempt could have started until it did.
type wait struct {
	attempt     int
	from, to    history.Time
	abandonedAt history.Time // the claim before, if its lease ran out
	first       bool         // nothing had happened to the task before
}

func (c *checker) waits(t *history.Task) iter.Seq[wait] {
	return func(yield func(wait) bool) {
		// A change that got no reply may have been committed long after the time that it bears.
		// A replaced key's times have gone with its row.
		if t.Final == nil || t.Final.CreatedAt == 0 || truncated(t) || slices.ContainsFunc(t.Calls, func(c history.Call) bool {
			return c.Reply == history.NoReply && (c.Op == history.Reschedule || c.Op == history.Replay)
		}) {
			return
		}
		var before task.Event
		var movedTo history.Time
		for _, e := range events(t) {
			if e.Type == task.Attempted && !yield(c.waitFor(t, before, e, movedTo)) {
				return
			}
			if e.Type == task.Rescheduled {
				movedTo = history.At(e.NewTime)
			}
			before = e
		}
	}
}

func (c *checker) waitFor(t *history.Task, before, attempt task.Event, movedTo history.Time) wait {
	w := wait{attempt: attempt.Attempt, from: history.At(before.NewTime), to: history.At(attempt.At)}
	if before.Type == 0 {
		w.from, w.first = max(t.Final.CreatedAt, t.Final.DueAt), true
		if asked(t, history.Reschedule) { // which has replaced the first due time
			w.from = max(t.Final.CreatedAt, t.Calls[0].Due)
		}
	}
	var lastChange history.Time
	for _, call := range t.Calls {
		// Only its reply shows that a change had been committed.
		if call.Op != history.Cancel && call.Op != history.Get && call.Op != history.BulkCancel && call.Sent < w.to {
			lastChange = max(lastChange, min(call.Returned, w.to))
		}
	}
	if lapsed(before) {
		// From the lease's end, and not from whenever a node noticed that.
		w.from = min(w.from, history.At(before.At+task.Millis(before.TookMS)).Add(longestBackoff))
	}
	w.from = max(w.from, lastChange, movedTo)
	if before.Type == task.Attempted {
		claimed := history.At(before.At)
		if before.Result == task.Unknown || lapsed(before) {
			w.abandonedAt = claimed
		}
		// A node in trouble may sit on a result for as long as it has the lease.
		if before.Result == task.Unknown || c.troubles.touch(claimed, w.to) {
			w.from = max(w.from, claimed.Add(c.Lease))
		}
	}
	return w
}

// unexcused returns the longest part of from..to in which nothing excused a task's lateness.
func (c *checker) unexcused(t *history.Task, from, to history.Time) time.Duration {
	return c.outagesOf(t).longestGap(from, to)
}

// onTime: no outbox row, and no attempt, waited through 5 s in which the store was up.
func (c *checker) onTime(t *history.Task) error {
	for _, call := range t.Calls {
		if call.Op == history.Schedule && call.Reply == history.Committed && t.Final != nil && c.unexcused(t, call.Returned, t.Final.CreatedAt) > Promised {
			return fmt.Errorf("its outbox row was committed at %s, and relayed at %s", call.Returned, t.Final.CreatedAt)
		}
	}
	for w := range c.waits(t) {
		if q := c.Queues[t.Queue]; w.first && q.MaxRate == 0 && !q.Pull && !c.troubles.touch(w.from, w.to) {
			stretch := c.troubles.over(w.from)
			c.calm[stretch] = append(c.calm[stretch], w.to.Sub(w.from))
		}
		if c.shardDown.touch(w.from, w.from) && !c.outagesOf(t).touch(w.from, w.to) {
			c.BesideLostShard++
			c.WorstBesideLostShard = max(c.WorstBesideLostShard, w.to.Sub(w.from))
		}
		if gap := c.unexcused(t, w.from, w.to); w.abandonedAt == 0 && gap > Promised {
			return fmt.Errorf("attempt %d could start at %s and did at %s; the store was up for %s on end", w.attempt, w.from, w.to, gap)
		}
	}
	return nil
}

// recovery: an attempt that its node or its worker abandoned is made again within the lease and 5 s.
func (c *checker) recovery(t *history.Task) error {
	for w := range c.waits(t) {
		if w.abandonedAt == 0 {
			continue
		}
		if !c.outagesOf(t).touch(w.abandonedAt, w.to) {
			c.Recoveries++
			c.WorstRecovery = max(c.WorstRecovery, w.to.Sub(w.abandonedAt))
		} else if c.overloads.touch(w.abandonedAt, w.to) && !c.storeDown.touch(w.abandonedAt, w.to) {
			c.hiddenRecoveries++
		}
		if c.unexcused(t, w.from, w.to) > Promised {
			return fmt.Errorf("attempt %d came %s after the claim at %s that was abandoned; the lease is %s",
				w.attempt, w.to.Sub(w.abandonedAt), w.abandonedAt, c.Lease)
		}
	}
	return nil
}

// precision: in every calm stretch it is the backend that wakes tasks.
func (c *checker) precision() {
	for stretch, lateness := range c.calm {
		c.CalmLateness = append(c.CalmLateness, lateness...)
		if len(lateness) < enoughForMedian {
			continue
		}
		slices.Sort(lateness)
		if median := lateness[len(lateness)/2]; median > precise {
			c.violate(OnTime, "in calm stretch %d the median attempt was %s late", stretch+1, median)
		}
		if last := len(c.breakages) - 1; last < 0 || stretch > c.troubles.over(c.breakages[last].To) {
			c.calmAtEnd += len(lateness)
		}
	}
	slices.Sort(c.CalmLateness)
}
