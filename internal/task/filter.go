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
	LastError string  `json:"last_error,omitempty"`
	CreatedBy Millis  `json:"-"`
}

// Matches reports whether t meets every condition.
func (f Filter) Matches(t *Task) bool {
	return (len(f.States) == 0 || slices.Contains(f.States, t.State)) &&
		strings.HasPrefix(t.ID, f.IDPrefix) &&
		t.DueAt >= f.DueFrom &&
		(f.DueBefore == 0 || t.DueAt < f.DueBefore) &&
		(f.LastError == "" || t.LastError == f.LastError) &&
		(f.CreatedBy == 0 || t.CreatedAt <= f.CreatedBy)
}
