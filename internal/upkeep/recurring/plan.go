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
	caughtUp bool
}

// planFor also moves s to where it stands once the work is done. Only an active schedule needs times.
func planFor(s *recurrence.Schedule, times recurrence.Times, now task.Millis) (p plan) {
	if s.WithdrawAfter != 0 {
		p.withdraw = append(p.withdraw, span{s.WithdrawAfter, task.Forever})
	}
	if s.State != recurrence.Active {
		s.NextAt, s.WakeAt = task.Forever, task.Forever
		return p
	}

	after := s.NextAt - 1
	if now.Sub(s.WakeAt) >= recurrence.Margin && times(s.MadeAt) <= now {
		keep := 1
		if s.CatchUpAll {
			keep = maxCatchUp
		}
		// What was made ahead of the downtime has been missed like the rest.
		first := times.Last(s.MadeAt, now, keep)[0]
		p.withdraw, p.caughtUp = append(p.withdraw, span{s.MadeAt, first}), true
		after = max(after, first-1)
	}

	for after <= now.Add(ahead) || len(p.make) == 0 {
		after = times(after)
		if after == task.Forever {
			s.NextAt, s.WakeAt = task.Forever, task.Forever
			return p
		}
		p.make = append(p.make, after)
	}
	s.MadeAt, s.NextAt, s.WakeAt = now, times(after), after.Add(-recurrence.Margin)
	return p
}
