package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/delayd/delayd/test/drill/history"
)

// timeline is when delayd had an excuse, and for what.
type timeline struct {
	storeDown, shardDown, overloads spans
	// outages excuse lateness, by queue. On the shard that is lost, strandings do.
	outages, strandings map[string]spans
	// neighbours are when a queue has bad tasks.
	neighbours map[string]spans
	// breakages are the faults of delayd and its servers, and their wake.
	// Troubles add the overloads and theirs, and excuse repeats.
	breakages, troubles spans
}

func newTimeline(h *history.History) timeline {
	l := timeline{
		storeDown: harmed(h, history.StoreDown, ""), shardDown: harmed(h, history.ShardDown, ""), overloads: merged(h.Overloads),
		outages: map[string]spans{}, strandings: map[string]spans{}, neighbours: map[string]spans{},
	}
	for name, q := range h.Queues {
		l.neighbours[name] = harmed(h, history.BadTasks, name)
		if q.Fair {
			l.neighbours[name] = spans{{From: h.Start, To: h.End}}
		}
		waves := harmed(h, history.Wave, name).prolonged(func(s history.Span) time.Duration { return waveLimit(s) - s.To.Sub(s.From) })
		outages := merged(l.storeDown, l.overloads, harmed(h, history.ReceiverDown, name), harmed(h, history.NoConnection, name), waves)
		if q.MaxRate > 0 || q.Recurring { // the shards share a rate, and a schedule makes its occurrences in order
			outages = merged(outages, l.shardDown)
		}
		if q.MaxRate > 0 {
			// What fell due meanwhile has to wait for its turn.
			outages = outages.prolonged(func(s history.Span) time.Duration {
				return time.Duration(float64(fellDue(h, name, s)) / q.MaxRate * float64(time.Second))
			})
		}
		l.outages[name], l.strandings[name] = outages, merged(outages, l.shardDown)
	}
	wake := func(history.Span) time.Duration { return h.Lease + Promised }
	for _, f := range h.Faults {
		if f.Queue == "" && f.Harm != history.ClockStepped {
			l.breakages = append(l.breakages, f.Span)
		}
	}
	l.breakages = l.breakages.prolonged(wake)
	l.troubles = merged(l.breakages, l.overloads.prolonged(wake))
	return l
}

func (l timeline) outagesOf(t *history.Task) spans {
	if t.Final != nil && t.Final.Shard == history.LostShard {
		return l.strandings[t.Queue]
	}
	return l.outages[t.Queue]
}

// harmed returns when faults did a harm to a queue's receiver, or with no queue, to delayd.
func harmed(h *history.History, harm history.Harm, queue string) (all spans) {
	for _, f := range h.Faults {
		if f.Harm == harm && f.Queue == queue {
			all = append(all, f.Span)
		}
	}
	return merged(all)
}

// fellDue counts a queue's tasks that fell due in a span, and were not cancelled first.
func fellDue(h *history.History, queue string, s history.Span) (n int) {
	for _, t := range h.Tasks {
		if t.Queue == queue && t.Final != nil && t.Final.Attempts > 0 && s.Has(t.Final.DueAt) {
			n++
		}
	}
	return n
}

// spans are in order, and apart.
type spans []history.Span

func merged(lists ...spans) (apart spans) {
	all := slices.Concat(lists...)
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

func (s spans) prolonged(by func(history.Span) time.Duration) spans {
	longer := slices.Clone(s)
	for i, span := range s {
		longer[i].To = span.To.Add(by(span))
	}
	return merged(longer)
}

func (s spans) length() (sum time.Duration) {
	for _, span := range s {
		sum += span.To.Sub(span.From)
	}
	return sum
}

// within returns how much of from..to the spans cover.
func (s spans) within(from, to history.Time) (sum time.Duration) {
	for _, span := range s {
		sum += max(min(span.To, to).Sub(max(span.From, from)), 0)
	}
	return sum
}
