package flow

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/delayd/delayd/internal/task"
)

// TurnsCapacity is how many tasks a Turns keeps.
const TurnsCapacity = 4096

// Group returns the part of a task's id before the first colon, or else all of it.
func Group(id string) string {
	group, _, _ := strings.Cut(id, ":")
	return group
}

// Turns is round-robin fair queueing in bounded memory. Each group has a line of its earliest
// tasks, and when there are too many, the longest lines lose their last ones. The zero value is empty.
type Turns struct {
	lines map[string]*line
	ring  []*line // the first has the next turn
	size  int
}

type line struct {
	group string
	hints []task.Hint
}

// Len returns the number of tasks.
func (t *Turns) Len() int { return t.size }

// Groups returns the number of groups that have tasks.
func (t *Turns) Groups() int { return len(t.ring) }

// Add takes tasks that are due, but starts no line once there are mostGroups.
// It returns the earliest time of a task that it has refused or dropped, or task.Forever.
func (t *Turns) Add(hints []task.Hint, mostGroups int) (dropped task.Millis) {
	if t.lines == nil {
		t.lines = map[string]*line{}
	}
	dropped = task.Forever
	disordered := map[*line]bool{}
	for _, h := range hints {
		l := t.lines[Group(h.ID)]
		switch {
		case l == nil && len(t.ring) >= mostGroups:
			dropped = min(dropped, h.At)
			continue
		case l == nil:
			l = &line{group: Group(h.ID)}
			t.lines[l.group], t.ring = l, append(t.ring, l)
		case byDueOrder(l.hints[len(l.hints)-1], h) >= 0:
			disordered[l] = true
		}
		l.hints = append(l.hints, h)
		t.size++
	}
	for l := range disordered {
		t.size -= len(l.hints)
		slices.SortFunc(l.hints, byDueOrder)
		l.hints = slices.Compact(l.hints)
		t.size += len(l.hints)
	}
	return min(dropped, t.trim())
}

func byDueOrder(a, b task.Hint) int {
	return cmp.Or(cmp.Compare(a.At, b.At), strings.Compare(a.ID, b.ID))
}

// trim cuts the longest lines to the greatest length at which all fit.
func (t *Turns) trim() (dropped task.Millis) {
	dropped = task.Forever
	if t.size <= TurnsCapacity {
		return dropped
	}
	longest := sort.Search(TurnsCapacity, func(length int) bool {
		return t.Count(t.size, func(string) int { return length + 1 }) > TurnsCapacity
	})
	for _, l := range t.ring {
		if len(l.hints) > longest {
			dropped, t.size = min(dropped, l.hints[longest].At), t.size-len(l.hints)+longest
			l.hints = slices.Clone(l.hints[:longest])
		}
	}
	return dropped
}

// Count returns how many tasks Take would.
func (t *Turns) Count(n int, room func(group string) int) (count int) {
	for _, l := range t.ring {
		if count += min(len(l.hints), room(l.group)); count >= n {
			return n
		}
	}
	return count
}

// Take removes up to n tasks, one from each group in turn. room says how many a group may have.
func (t *Turns) Take(n int, room func(group string) int) (taken []task.Hint) {
	var full []*line // they keep their places at the front
	given := map[*line]int{}
	for len(taken) < n && len(t.ring) > 0 {
		l := t.ring[0]
		t.ring[0], t.ring = nil, t.ring[1:]
		if given[l] >= room(l.group) {
			full = append(full, l)
			continue
		}
		given[l]++
		taken, l.hints = append(taken, l.hints[0]), l.hints[1:]
		if len(l.hints) > 0 {
			t.ring = append(t.ring, l)
		} else {
			delete(t.lines, l.group)
		}
	}
	t.ring, t.size = slices.Insert(t.ring, 0, full...), t.size-len(taken)
	return taken
}
