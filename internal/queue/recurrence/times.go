package recurrence

import (
	"sort"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const maxEvery = 366 * task.Day

// Times returns a rule's first time after a given one, or task.Forever. Every time is a whole second.
type Times func(after task.Millis) task.Millis

// Calendar reads a rule, or says what is wrong with it.
func (r Rule) Calendar() (c Calendar, err error) {
	switch {
	case r.Cron != "" && r.Every != 0:
		return c, task.Invalid("cron, every", "both are set; keep one")
	case r.Cron != "":
		return cronCalendar(r.Cron, r.TimeZone)
	case r.Every == 0:
		return c, task.Invalid("cron, every", `one of them is required, as in "cron": "30 2 * * *" or "every": "10m"; every starts from 1s`)
	case r.Every < time.Second || r.Every > maxEvery || r.Every%time.Second != 0:
		return c, task.Invalid("every", "is %s; give whole seconds, from 1s to 366d", task.FormatDuration(r.Every))
	case r.TimeZone != "":
		return c, task.Invalid("time_zone", "has no effect on every; leave it out, or use cron for a time of day")
	}
	step := task.Millis(r.Every.Milliseconds())
	return Calendar{Times: func(after task.Millis) task.Millis { return after - after%step + step }, zone: time.UTC}, nil
}

// Check refuses a schedule that is malformed, is outside the limits or would never fire.
func (r Rule) Check(name string, payload []byte, now task.Millis) error {
	if err := task.CheckQueueName("name", name); err != nil {
		return err
	}
	if err := checkQuestionMarks(r.Cron); err != nil {
		return err
	}
	calendar, err := r.Calendar()
	if err != nil {
		return err
	}
	if calendar.Times(now) == task.Forever {
		return task.Invalid("cron", "%s never fires; check that its month has that day", task.Quote(r.Cron))
	}
	return (&task.Spec{ID: name, Payload: payload, ContentType: r.ContentType}).Check(now)
}

// Between returns the first n times after one instant and up to another.
func (next Times) Between(after, until task.Millis, n int) (times []task.Millis) {
	for len(times) < n {
		after = next(after)
		if after > until || after == task.Forever {
			break
		}
		times = append(times, after)
	}
	return times
}

// Last returns the last n times after one instant and up to another. It searches by halves, since a year has 31 million seconds.
func (next Times) Last(after, until task.Millis, n int) []task.Millis {
	if times := next.Between(after, until, n+1); len(times) <= n {
		return times
	}
	skip := func(seconds int) task.Millis { return after.Add(time.Duration(seconds) * time.Second) }
	seconds := sort.Search(int(until.Sub(after)/time.Second)+1, func(i int) bool { return len(next.Between(skip(i), until, n+1)) <= n })
	return next.Between(skip(seconds), until, n)
}

// nearest returns the time that is nearest to an instant.
func (next Times) nearest(at task.Millis) task.Millis {
	later := next(at - 1)
	if later == at || later == task.Forever {
		return later
	}
	if earlier := next.Last(at-(later-at), at, 1); len(earlier) > 0 {
		return earlier[0]
	}
	return later
}
