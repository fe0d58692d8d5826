package recurrence

import (
	"time"

	"github.com/delayd/delayd/internal/task"
)

// Calendar is a rule's times, by this node's zone rules.
//
// Another node, or this one before a restart, may have had other rules. So a schedule stores its next time
// together with what the zone's clocks show then, and whoever goes on with it goes on from that reading.
type Calendar struct {
	Times Times

	zone   *time.Location
	hourly bool          // it fires in every hour of the day
	lag    time.Duration // by which Times is later than this node's rules say
}

// Reading returns what the zone's clocks show at one of the times, counted as if in UTC. It is 0 where no rules play a part.
func (c Calendar) Reading(at task.Millis) task.Millis {
	if c.zone == time.UTC || at == task.Forever {
		return 0
	}
	at = at.Add(-c.lag)
	return at.Add(offset(at.Time(), c.zone))
}

// Continue returns the first time of a schedule that is yet to be made, and the calendar to go on with.
//
// Say that 02:30 was stored as 18:30 UTC, and this node has the zone an hour further east. The time is then 17:30.
// But for "0 9-17 * * *" an hour sooner may be the time of an occurrence that has been made. Such a schedule
// keeps to the stored offset until a pause in its times, here the night, has room for the change.
func (c Calendar) Continue(s *Schedule) (Calendar, task.Millis) {
	if s.isRestarted() || s.NextAt == task.Forever {
		return c, c.Times(s.NextAt - 1)
	}
	east := c.eastOf(s)
	next := c.Times.nearest(s.NextAt.Add(-east))
	if next > s.MadeUntil() {
		return c, next
	}
	own := c.Times
	c.lag, c.Times = east, func(after task.Millis) task.Millis {
		if at := own(after.Add(-east)); at != task.Forever {
			return at.Add(east)
		}
		return task.Forever
	}
	return c, c.Times(max(next.Add(east)-1, s.MadeUntil()))
}

// eastOf returns how far this node's clocks are ahead of those that a schedule's next time was placed by, as far as that matters.
func (c Calendar) eastOf(s *Schedule) time.Duration {
	east := c.Reading(s.NextAt).Sub(s.NextReading)
	switch {
	case s.NextReading == 0, c.hourly && c.Times(s.NextAt-1) == s.NextAt:
		return 0
	case c.hourly:
		return east % time.Hour
	}
	return east
}
