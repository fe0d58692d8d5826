package check

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

const (
	// Promised is how late an attempt may be while the store is up, whatever else is down.
	Promised = 5 * time.Second
	// A backend that works keeps the median below precise. The sweep alone cannot.
	precise = 500 * time.Millisecond
	// enoughForMedian is the least number of attempts by which a calm stretch is judged.
	enoughForMedian = 200
)

// spans are in order, and apart.
type spans []history.Span

func timeline(h *history.History) (outages, troubles spans) {
	outages = slices.Clone(h.Overloads)
	all := slices.Clone(h.Overloads)
	for _, f := range h.Faults {
		if all = append(all, f.Span); f.StoreDown {
			outages = append(outages, f.Span)
		}
	}
	for i := range all {
		all[i].To = all[i].To.Add(h.Lease + Promised)
	}
	return merged(outages), merged(all)
}

func merged(all spans) (apart spans) {
	slices.SortFunc(all, func(a, b history.Span) int { return cmp.Compare(a.From, b.From) })
	for _, s := range all {
		if last := len(apart) - 1; last >= 0 && s.From <= apart[last].To {
			apart[last].To = max(apart[last].To, s.To)
		} else {
			apart = append(apart, s)
		}
	}
	return apart
}

// over returns how many of the spans ended before t.
func (s spans) over(t history.Time) int {
	n, _ := slices.BinarySearchFunc(s, t, func(s history.Span, t history.Time) int { return cmp.Compare(s.To, t) })
	return n
}

func (s spans) touch(from, to history.Time) bool {
	n := s.over(from)
	return n < len(s) && s[n].From <= to
}

// longestGap returns the longest part of from..to that is free of the spans.
func (s spans) longestGap(from, to history.Time) (longest time.Duration) {
	for _, span := range s[s.over(from):] {
		if span.From > to {
			break
		}
		longest, from = max(longest, span.From.Sub(from)), span.To
	}
	return max(longest, to.Sub(from))
}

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
		if t.Final == nil || truncated(t) || slices.ContainsFunc(t.Calls, func(c history.Call) bool {
			return c.Reply == history.NoReply && (c.Op == history.Reschedule || c.Op == history.Replay)
		}) {
			return
		}
		var before task.Event
		for _, e := range events(t) {
			if e.Type == task.Attempted && !yield(c.waitFor(t, before, e)) {
				return
			}
			before = e
		}
	}
}

func (c *checker) waitFor(t *history.Task, before, attempt task.Event) wait {
	w := wait{attempt: attempt.Attempt, from: history.At(before.NewTime), to: history.At(attempt.At)}
	if before.Type == 0 {
		w.from, w.first = max(t.Final.CreatedAt, t.Final.DueAt), true
		if asked(t, history.Reschedule) { // which has replaced the first due time
			w.from = max(t.Final.CreatedAt, t.Calls[0].Due)
		}
	}
	for _, call := range t.Calls {
		// Only its reply shows that a change had been committed.
		if call.Op != history.Cancel && call.Sent < w.to {
			w.from = max(w.from, min(call.Returned, w.to))
		}
	}
	if before.Type == task.Attempted {
		claimed := history.At(before.At)
		if before.Result == task.Unknown {
			w.abandonedAt = claimed
		}
		// A node in trouble may sit on a result for as long as it has the lease.
		if before.Result == task.Unknown || c.troubles.touch(claimed, w.to) {
			w.from = max(w.from, claimed.Add(c.Lease))
		}
	}
	return w
}

// onTime: no attempt waited through 5 s in which the store was up.
func (c *checker) onTime(t *history.Task) error {
	for w := range c.waits(t) {
		if w.first && !c.troubles.touch(w.from, w.to) {
			stretch := c.troubles.over(w.from)
			c.calm[stretch] = append(c.calm[stretch], w.to.Sub(w.from))
		}
		if gap := c.outages.longestGap(w.from, w.to); w.abandonedAt == 0 && gap > Promised {
			return fmt.Errorf("attempt %d could start at %s and did at %s; the store was up for %s on end", w.attempt, w.from, w.to, gap)
		}
	}
	return nil
}

// recovery: an attempt that its node abandoned is made again within the lease and 5 s.
func (c *checker) recovery(t *history.Task) error {
	for w := range c.waits(t) {
		if w.abandonedAt == 0 {
			continue
		}
		if !c.outages.touch(w.abandonedAt, w.to) {
			c.Recoveries++
			c.WorstRecovery = max(c.WorstRecovery, w.to.Sub(w.abandonedAt))
		}
		if c.outages.longestGap(w.from, w.to) > Promised {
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
		lastFault := history.Time(math.MinInt64)
		for _, f := range c.History.Faults {
			lastFault = max(lastFault, f.To)
		}
		if stretch > c.troubles.over(lastFault) {
			c.CalmAtEnd += len(lateness)
		}
	}
	slices.Sort(c.CalmLateness)
}
