// Package store keeps queues and tasks in MySQL, MariaDB or SQLite, and decides
// every race between nodes.
//
// Every write is one autocommit statement with a condition. There are no
// transactions, so a node that stalls or is cut off holds no lock.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/clock"
	"github.com/delayd/delayd/internal/dburl"
	"github.com/delayd/delayd/internal/task"
)

const (
	probeEvery   = time.Second
	probeTimeout = 3 * time.Second
)

// Store is safe for concurrent use.
type Store struct {
	dialect
	clock      *clock.Clock
	log        *slog.Logger
	deployment string

	// Separate pools, so that neither a slow report nor a full pool is taken for an outage.
	main, reports pool
	probe         *sql.DB
	failure       atomic.Pointer[error] // of the latest probe

	inserts batcher[string, *insertion]
	changes batcher[changeKey, *pendingChange]
}

// Open connects to a database whose schema is current.
func Open(ctx context.Context, database *dburl.Database, log *slog.Logger) (*Store, error) {
	s := &Store{dialect: dialectOf(database), clock: clock.New(), log: log, probe: database.Open(1)}
	s.main = pool{db: database.Open(s.writers), timeout: 5 * time.Second, failure: &s.failure}
	s.reports = pool{db: database.Open(8), timeout: time.Minute, failure: &s.failure}
	s.inserts.flush, s.changes.flush = s.flushInserts, s.flushChanges
	s.inserts.overlap = min(s.writers-1, 2)

	err := checkSchema(ctx, database, s.probe)
	if err == nil {
		err = s.probe.QueryRowContext(ctx, "SELECT name FROM delayd_deployment").Scan(&s.deployment)
	}
	if err == nil {
		err = s.ping(ctx)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", database, err)
	}
	return s, nil
}

// Close releases the connections.
func (s *Store) Close() error {
	return errors.Join(s.main.db.Close(), s.reports.db.Close(), s.probe.Close())
}

// Now estimates the store's clock, without a round trip.
func (s *Store) Now() task.Millis { return s.clock.Now() }

// Deployment returns the random name that the store got when it was created.
func (s *Store) Deployment() string { return s.deployment }

// Err returns why the store was out of reach when last probed, or nil.
func (s *Store) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Watch probes the store, and keeps Now and Err current, until ctx ends.
func (s *Store) Watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(probeEvery):
		}
		switch err := s.ping(ctx); {
		case ctx.Err() != nil:
		case err == nil:
			if s.failure.Swap(nil) != nil {
				s.log.Info("the store is back")
			}
		case s.failure.Swap(&err) == nil:
			s.log.Error("the store is unavailable", "error", err)
		}
	}
}

func (s *Store) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := s.clock.Read(func() (now task.Millis, err error) {
		err = s.probe.QueryRowContext(ctx, "SELECT "+s.now).Scan(&now)
		return now, err
	})
	return err
}
