package store

import (
	"time"

	"github.com/delayd/delayd/internal/task"
)

const Whole = whole

// KeepsApart reports whether a queue has lately shown too much for a glance.
func (s *Store) KeepsApart(queue task.QueueNum) bool {
	return lately(&s.together.pagedAt, queue, staysApart)
}

// KeepApart makes a queue read in pages, as one with many tasks does.
func (s *Store) KeepApart(queue task.QueueNum) { s.together.pagedAt.Store(queue, time.Now()) }

// Crowd makes the store read as if so many queues were awake.
func (s *Store) Crowd(awake func() int64) { s.together.awake = awake }
