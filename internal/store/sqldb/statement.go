package sqldb

import (
	"math/rand/v2"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// Statement builds SQL whose length depends on a batch. Values are only ever arguments.
type Statement struct {
	strings.Builder
	Args []any
}

// Add appends some SQL, with the values of its placeholders.
func (s *Statement) Add(sql string, args ...any) *Statement {
	s.WriteString(sql)
	s.Args = append(s.Args, args...)
	return s
}

// Part is some of one queue's tasks.
type Part struct {
	Queue task.QueueNum
	IDs   []string
}

// PartsBy groups items by their queues.
func PartsBy[T any](items []T, key func(T) (task.QueueNum, string)) (parts []Part) {
	index := map[task.QueueNum]int{}
	for _, item := range items {
		queue, id := key(item)
		i, known := index[queue]
		if !known {
			i, index[queue], parts = len(parts), len(parts), append(parts, Part{Queue: queue})
		}
		parts[i].IDs = append(parts[i].IDs, id)
	}
	return parts
}

// WhereIDs selects some of a queue's tasks by primary key.
func (s *Statement) WhereIDs(queue task.QueueNum, ids []string) *Statement {
	return s.WhereIn([]Part{{queue, ids}})
}

// WhereIn is WhereIDs for several queues.
func (s *Statement) WhereIn(parts []Part) *Statement { return s.WhereKeys("id", parts) }

// WhereKeys selects rows of a table whose primary key is queue_num and one more column.
func (s *Statement) WhereKeys(column string, parts []Part) *Statement {
	before := " WHERE ("
	for _, p := range parts {
		s.Add(before+"queue_num = ? AND ", p.Queue).In(column, p.IDs)
		before = " OR "
	}
	return s.Add(")")
}

// In adds the condition that a column has one of some values, of which there must be at least one.
func (s *Statement) In(column string, values []string) *Statement {
	s.Add(column+" IN (?", values[0])
	for _, value := range values[1:] {
		s.Add(",?", value)
	}
	return s.Add(")")
}

// NewNonce returns a random number, by which a write can tell that a row is as it was read, or that the write
// itself has committed. Its column is named token.
func NewNonce() int64 { return rand.Int64N(1<<63-1) + 1 }

const (
	// StatementRows and StatementBytes bound a statement, where the server's limit allows that much.
	StatementRows  = 1000
	StatementBytes = 4 << 20
	// SlowCommit is how long a write is taken to need, at most, from reading the clock to its commit. Whatever follows
	// the present through an index stays this far behind it, and leaves what is slower still to a rarer read from the head.
	SlowCommit = 30 * time.Second
	// ChangeRounds bounds how often a conditional write may lose a race before it is refused.
	ChangeRounds = 20
	// UnfinishedSQL is a condition for the rows in task.UnfinishedStates.
	UnfinishedSQL = "state IN (1, 3, 7)"
)
