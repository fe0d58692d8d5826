package task

import "math"

// Hint says that a task may be due at a time. It is only a hint: the store's
// row decides, so a backend may lose it, repeat it or deliver it at the wrong time.
type Hint struct {
	Queue QueueNum
	// ID is empty in a backlog hint, which stands for all of the queue's tasks
	// from At until now. The dispatcher then reads those from the store.
	ID string
	At Millis
}

// Forever is later than every task.
const Forever Millis = math.MaxInt64

// Cursor is a place in a queue's due order: by time, then by id.
// Cursor{At: t} comes just before the tasks that are due at t.
type Cursor struct {
	At Millis
	ID string
}

// Cursor returns the place of h, to read on from.
func (h Hint) Cursor() Cursor { return Cursor{At: h.At, ID: h.ID} }

// Before reports whether c comes before other.
func (c Cursor) Before(other Cursor) bool {
	return c.At < other.At || c.At == other.At && c.ID < other.ID
}

// IDsOf returns the ids of the hints' tasks.
func IDsOf(hints []Hint) []string {
	ids := make([]string, len(hints))
	for i, h := range hints {
		ids[i] = h.ID
	}
	return ids
}
