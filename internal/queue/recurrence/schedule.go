// Package recurrence is a recurring schedule: its rule, its times, and what each change does to it. It does no I/O.
package recurrence

import (
	"bytes"
	"cmp"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// Margin is how long before its last occurrence a schedule wakes to make more. It outlasts a lease,
// so that the death of a node makes none late. A schedule that has waited longer has met downtime.
const Margin = 10 * time.Second

// ClockSlack is how far the store's clock may go back before schedules start again from the new present.
const ClockSlack = 2 * time.Second

// glitchMemory is how long after a catch-up its cause may yet prove to be a clock that was ahead.
const glitchMemory = 10 * time.Minute

// Rule is what a user says of a schedule, less its payload. The JSON form is stored.
type Rule struct {
	Cron        string        `json:"cron,omitempty"`
	Every       time.Duration `json:"every_ns,omitempty"`
	TimeZone    string        `json:"time_zone,omitempty"`
	CatchUpAll  bool          `json:"catch_up_all,omitempty"`
	SkipOverlap bool          `json:"skip_overlap,omitempty"`
	ContentType string        `json:"content_type,omitempty"`
}

// Normalized gives each rule one spelling, so that putting it again changes nothing.
func (r Rule) Normalized() Rule {
	r.Cron, r.TimeZone, r.ContentType = strings.Join(strings.Fields(r.Cron), " "), strings.TrimSpace(r.TimeZone), cmp.Or(r.ContentType, task.DefaultContentType)
	if r.TimeZone == "UTC" {
		r.TimeZone = ""
	}
	return r
}

// State is whether a schedule makes occurrences. The numbers are stored.
type State int8

// The states of a schedule.
const (
	Absent State = 0 // never made, or deleted; the row stays until its occurrences are withdrawn
	Active State = 1
	Paused State = 2
)

// Schedule is one row.
type Schedule struct {
	Queue     task.QueueNum
	QueueName string
	Name      string
	Rule
	Payload              []byte
	State                State
	Version              int64 // counts the puts that changed it
	CreatedAt, UpdatedAt task.Millis

	NextAt      task.Millis // the first time whose occurrence may not have been made
	NextReading task.Millis // the Calendar's Reading of it
	MadeAt      task.Millis // when occurrences were last made
	WakeAt      task.Millis // from when there is work to do; it stays until that is done
	CaughtUpAt  task.Millis // when it last met downtime
	// WithdrawAfter, unless 0, says that the occurrences after it belong to what the schedule was before a change.
	WithdrawAfter task.Millis
	Nonce         int64 // new at every change, lease and save; 0 if there is no row
}

// Put gives a schedule its rule and payload, and reports whether that changed it.
func (s *Schedule) Put(rule Rule, payload []byte, now task.Millis) bool {
	switch {
	case s.State == Absent:
		s.State, s.CreatedAt = Active, now
	case s.Rule == rule && bytes.Equal(s.Payload, payload):
		return false
	}
	s.Rule, s.Payload, s.Version, s.UpdatedAt = rule, payload, s.Version+1, now
	s.restart(now, now) // what is due already is owed under the old rule
	return true
}

// Become pauses, resumes or deletes a schedule, and reports whether that changed it.
func (s *Schedule) Become(state State, now task.Millis) bool {
	if s.State == state {
		return false
	}
	s.State, s.UpdatedAt = state, now
	if state == Active {
		s.restart(now, now)
	} else {
		s.restart(now, task.EarliestTime)
	}
	return true
}

// Rewind starts a schedule again from the present if it was last worked on in what is now the future, and reports whether it did.
func (s *Schedule) Rewind(now task.Millis) bool {
	if s.MadeAt.Sub(now) <= ClockSlack {
		return false
	}
	s.restart(now, now)
	return true
}

func (s *Schedule) restart(now, withdrawAfter task.Millis) {
	if s.WithdrawAfter == 0 || withdrawAfter < s.WithdrawAfter {
		s.WithdrawAfter = withdrawAfter
	}
	if s.Nonce == 0 || now < s.WakeAt {
		s.WakeAt = now
	}
	s.MadeAt, s.NextAt, s.NextReading = now, now+1, 0
}

// isRestarted reports whether no work has been recorded since restart.
func (s *Schedule) isRestarted() bool { return s.NextAt == s.MadeAt+1 }

// MadeUntil returns the time up to which the making of occurrences is recorded, and will not be done again.
func (s *Schedule) MadeUntil() task.Millis {
	switch {
	case s.isRestarted():
		return s.MadeAt
	case s.WakeAt == task.Forever:
		return task.Forever
	}
	return s.WakeAt.Add(Margin)
}

// IsBehind reports whether a schedule's work is so overdue that it may have missed occurrences.
func (s *Schedule) IsBehind(now task.Millis) bool { return s.WakeAt <= now.Add(-Margin) }

// MayMake reports whether a schedule may yet come to the occurrence at a time, and so must find it if it has been made.
func (s *Schedule) MayMake(at, now task.Millis) bool {
	return at > min(now, s.MadeUntil()) || now.Sub(s.CaughtUpAt) < glitchMemory
}
