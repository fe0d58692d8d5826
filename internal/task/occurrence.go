package task

import (
	"strings"
	"time"
)

// This file holds what a recurring schedule does to its tasks.

const occurrenceLayout = "20060102T150405Z"

// OccurrenceID names a schedule's task for a time. One schedule's ids sort by time.
func OccurrenceID(schedule string, at Millis) string {
	return schedule + ":" + at.Time().Format(occurrenceLayout)
}

// AfterOccurrences sorts just after the ids of all of a schedule's occurrences.
func AfterOccurrences(schedule string) string { return schedule + "::" } // the colon follows the digits

// ParseOccurrenceID is the reverse of OccurrenceID.
func ParseOccurrenceID(id string) (schedule string, at Millis, ok bool) {
	schedule, stamp, _ := strings.Cut(id, ":")
	if len(stamp) != len(occurrenceLayout) {
		return "", 0, false
	}
	t, err := time.Parse(occurrenceLayout, stamp)
	return schedule, MillisOf(t), err == nil
}

// NewVacancy returns a marker that holds an occurrence's id until its schedule fills it.
func NewVacancy(queue QueueNum, id string, by Cause) Task {
	t := NewMarker(queue, id, by)
	t.History[0].Vacates = true
	return t
}

// IsVacant reports whether only its schedule has cancelled the task, and so may arm it. Anyone else's cancel stands.
func (t *Task) IsVacant() bool {
	return t.State == Cancelled && len(t.History) > 0 && t.History[len(t.History)-1].Vacates
}

// WasWithdrawnAhead reports a vacancy that was no occurrence any more when its time came.
func (t *Task) WasWithdrawnAhead() bool {
	const claimLead = 100 * time.Millisecond // an overlap in an exact queue is withdrawn just before its time
	return t.IsVacant() && t.FinishedAt.Add(claimLead) < t.DueAt
}

// Withdraw cancels an occurrence that has not started, and reports whether there is anything to write.
// A vacancy is written as it is: its new nonce turns away a node that was about to fill it.
func (t *Task) Withdraw(by Cause) bool {
	if t.State != Scheduled {
		return t.IsVacant() || t.mayReturn() && t.Cancel(by) // an undo of a bulk cancel must not bring it back
	}
	t.Cancel(by)
	t.History[len(t.History)-1].Vacates = true
	return true
}

// Fill arms a vacancy, with a new key. An occurrence that was moved before it was withdrawn stays moved.
func (t *Task) Fill(spec Spec, by Cause) {
	if !t.IsMarker() {
		spec.When = When{At: t.DueAt}
		t.Replace(&spec, by)
		return
	}
	nonce := t.Nonce
	*t = Create(t.Queue, &spec, by)
	t.Nonce = nonce
}
