package recurring

import (
	"time"

	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/task"
)

const (
	// Occurrences are made up to the first that is further than ahead.
	ahead = recurrence.Margin + 5*time.Second

	maxCatchUp = 1000
)

// span is the times strictly between two.
type span struct{ after, before task.Millis }

// plan is the work that one schedule needs.
type plan struct {
	withdraw []span
	make     []task.Millis
	// resumesAt is set by a catch-up: the occurrences before it are passed over.
	// firstUnmade is the first of those that was never made, or task.Forever.
	resumesAt, firstUnmade task.Millis
}

// planFor also moves s to where it stands once the work is done. Only an active schedule needs a calendar.
// Lateness that has built up after upSince is lag, and no downtime.
func planFor(s *recurrence.Schedule, calendar recurrence.Calendar, upSince, now task.Millis) (p plan) {
	if s.WithdrawAfter != 0 {
		p.withdraw = append(p.withdraw, span{s.WithdrawAfter, task.Forever})
	}
	if s.State != recurrence.Active {
		s.NextAt, s.WakeAt = task.Forever, task.Forever
		return p
	}

	calendar, next := calendar.Continue(s)
	if s.IsBehind(now) {
		keep := maxCatchUp
		if s.IsBehind(upSince) && !s.CatchUpAll {
			keep = 1
		}
		next = p.catchUp(s, calendar.Times, next, keep, now)
	}

	s.MadeAt, s.WakeAt = now, task.Forever
	for next != task.Forever && (len(p.make) == 0 || p.make[len(p.make)-1] <= now.Add(ahead)) {
		p.make, s.WakeAt, next = append(p.make, next), next.Add(-recurrence.Margin), calendar.Times(next)
	}
	if next == task.Forever {
		s.WakeAt = task.Forever
	}
	s.NextAt, s.NextReading = next, calendar.Reading(next)
	return p
}

// catchUp keeps the last of the times that have passed, and returns the first time to make.
// What was made ahead of the downtime has been missed like the rest.
func (p *plan) catchUp(s *recurrence.Schedule, times recurrence.Times, next task.Millis, keep int, now task.Millis) task.Millis {
	kept := times.Last(s.MadeAt, now, keep)
	if len(kept) == 0 {
		return next
	}
	s.CaughtUpAt = now
	if len(kept) < keep {
		return next
	}
	p.resumesAt, p.firstUnmade = kept[0], task.Forever
	if next < p.resumesAt {
		p.firstUnmade = next
	} else if next > p.resumesAt {
		// That time has been made, and other zone rules may have placed it sooner.
		p.resumesAt = min(p.resumesAt, s.MadeUntil())
	}
	p.withdraw = append(p.withdraw, span{s.MadeAt, p.resumesAt})
	return max(next, p.resumesAt)
}
