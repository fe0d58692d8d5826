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

// Rule is what a user says of a schedule, less its payload. The JSON form is stored.
type Rule struct {
	Cron        string        `json:"cron,omitempty"`
	Every       time.Duration `json:"every_ns,omitempty"`
	TimeZone    string        `json:"time_zone,omitempty"`
	CatchUpAll  bool          `json:"catch_up_all,omitempty"`
	ContentType string        `json:"content_type,omitempty"`
}

// NewRule gives each rule one spelling, so that putting it again changes nothing.
func NewRule(cron string, every time.Duration, zone string, catchUpAll bool, contentType string) Rule {
	zone = strings.TrimSpace(zone)
	if zone == "UTC" {
		zone = ""
	}
	return Rule{strings.Join(strings.Fields(cron), " "), every, zone, catchUpAll, cmp.Or(contentType, task.DefaultContentType)}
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
	Queue task.QueueNum
	Name  string
	Rule
	Payload              []byte
	State                State
	CreatedAt, UpdatedAt task.Millis

	NextAt task.Millis // the first time whose occurrence may not have been made
	MadeAt task.Millis // when occurrences were last made
	WakeAt task.Millis // from when there is work to do; it stays until that is done
	// WithdrawAfter, unless 0, says that the occurrences after it belong to what the schedule was before a change.
	WithdrawAfter task.Millis
	Token         int64 // new at every change, lease and save; 0 if there is no row
}

// Put gives a schedule its rule and payload, and reports whether that changed it.
func (s *Schedule) Put(rule Rule, payload []byte, now task.Millis) bool {
	switch {
	case s.State == Absent:
		s.State, s.CreatedAt = Active, now
	case s.Rule == rule && bytes.Equal(s.Payload, payload):
		return false
	}
	s.Rule, s.Payload = rule, payload
	s.restart(now, now) // what is due already is owed under the old rule
	return true
}

// Become pauses, resumes or deletes a schedule, and reports whether that changed it.
func (s *Schedule) Become(state State, now task.Millis) bool {
	if s.State == state {
		return false
	}
	s.State = state
	if state == Active {
		s.restart(now, now)
	} else {
		s.restart(now, task.EarliestTime)
	}
	return true
}

func (s *Schedule) restart(now, withdrawAfter task.Millis) {
	if s.WithdrawAfter == 0 || withdrawAfter < s.WithdrawAfter {
		s.WithdrawAfter = withdrawAfter
	}
	if s.Token == 0 || now < s.WakeAt {
		s.WakeAt = now
	}
	s.UpdatedAt, s.MadeAt, s.NextAt = now, now, now+1
}
