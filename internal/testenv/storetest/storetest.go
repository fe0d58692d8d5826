// Package storetest opens a store for the tests of the packages that are built on it.
package storetest

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Open migrates and opens a store, and puts a queue with the default settings in it.
func Open(t *testing.T, url, queueName string) (*store.Store, *queue.Queue) {
	database, err := dburl.Parse(url)
	require.NoError(t, err)
	require.NoError(t, sqldb.Migrate(t.Context(), database))
	s, err := store.Open(t.Context(), database, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s, Put(t, s, queueName)
}

// Put puts a queue with the default settings.
func Put(t *testing.T, s *store.Store, name string) *queue.Queue {
	q, err := s.PutQueue(t.Context(), name, func(*queue.Settings) (queue.Settings, error) { return queue.Settings{}.WithDefaults(), nil })
	require.NoError(t, err)
	return q
}

// Schedule asks a store for tasks, as intake does.
func Schedule(ctx context.Context, s *store.Store, queueName string, specs []task.Spec) ([]store.Changed, error) {
	changes := make([]store.Change, len(specs))
	for i, spec := range specs {
		changes[i] = store.Scheduling(&spec)
	}
	return s.Change(ctx, queueName, changes)
}
