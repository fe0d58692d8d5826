package task

import (
	"slices"
	"strings"
)

// Filter selects tasks. A zero field selects all. The JSON form is stored.
type Filter struct {
	States    []State `json:"states,omitempty"`
	IDPrefix  string  `json:"id_prefix,omitempty"`
	DueFrom   Millis  `json:"due_from,omitempty"`
	DueBefore Millis  `json:"due_before,omitempty"`
	LastError string  `json:"last_error,omitempty"` // a last error, or a GroupName

	IDContains string `json:"-"` // in lower case
	CreatedBy  Millis `json:"-"`
	// Either of these selects only finished tasks.
	FinishedFrom   Millis `json:"-"`
	FinishedBefore Millis `json:"-"`
	// ChangedBy is a bulk operation that the history must name.
	ChangedBy string `json:"-"`
}

// Matches reports whether t meets the filter.
func (f Filter) Matches(t *Task) bool {
	return strings.HasPrefix(t.ID, f.IDPrefix) &&
		(len(f.States) == 0 || slices.Contains(f.States, t.State)) &&
		(f.IDContains == "" || strings.Contains(strings.ToLower(t.ID), f.IDContains)) &&
		t.DueAt >= f.DueFrom &&
		(f.DueBefore == 0 || !t.IsMarker() && t.DueAt < f.DueBefore) &&
		t.FinishedAt >= f.FinishedFrom &&
		(f.FinishedBefore == 0 || t.State.Finished() && t.FinishedAt < f.FinishedBefore) &&
		(f.LastError == "" || t.LastError == f.LastError || GroupName(t.LastError, t.gist()) == f.LastError) &&
		(f.CreatedBy == 0 || t.CreatedAt <= f.CreatedBy) &&
		(f.ChangedBy == "" || slices.ContainsFunc(t.History, func(e Event) bool { return e.Operation == f.ChangedBy }))
}

// NeedsScan reports whether a caller asks for more than a state and a prefix, which indexes hold.
func (f Filter) NeedsScan() bool {
	return f.IDContains != "" || f.LastError != "" || f.DueFrom != 0 || f.DueBefore != 0 || f.ChangedBy != "" || f.BoundsFinish()
}

// BoundsFinish reports whether the filter asks when tasks finished.
func (f Filter) BoundsFinish() bool { return f.FinishedFrom != 0 || f.FinishedBefore != 0 }
