package store

import (
	"context"

	"github.com/delayd/delayd/internal/task"
)

// Lookup returns those of some tasks that exist, by id, with their histories and without their payloads.
// It fails rather than pass over a task that it cannot read.
func (s *Store) Lookup(ctx context.Context, queue task.QueueNum, ids []string) (map[string]*task.Task, error) {
	found, err := s.Read(ctx, queue, ids, WithoutPayload)
	for _, t := range found {
		if t.Unsupported != "" {
			return nil, unsupported(t)
		}
	}
	return found, err
}
