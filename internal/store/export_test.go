package store

import "github.com/delayd/delayd/internal/task"

const Whole = whole

// KeepsApart reports whether a queue has lately shown too much to share a statement.
func (s *Store) KeepsApart(queue task.QueueNum) bool {
	return lately(&s.together.heavyAt, queue, staysApart)
}

// Crowd makes the store read as if so many queues were awake.
func (s *Store) Crowd(awake func() int64) { s.together.awake = awake }
