package store

import (
	"context"

	"github.com/delayd/delayd/internal/task"
)

// Lookup returns those of some tasks that exist, by id, with their histories and without their payloads.
// It fails rather than pass over a task that it cannot read.
func (s *Store) Lookup(ctx context.Context, queue task.QueueNum, ids []string) (map[string]*task.Task, error) {
	found, err := s.read(ctx, queue, ids, withoutPayload)
	for _, t := range found {
		if t.Unsupported != "" {
			return nil, unsupported(t)
		}
	}
	return found, err
}

// Time reads the store's clock, rounded up as the time of a change is.
func (s *Store) Time(ctx context.Context) (task.Millis, error) { return s.readNow(ctx) }
