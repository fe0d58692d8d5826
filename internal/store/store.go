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
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/store/clock"
	"github.com/delayd/delayd/internal/task"
)

// Store is safe for concurrent use.
type Store struct {
	dialect
	database   *dburl.Database
	clock      *clock.Clock
	clockSteps chan clock.Step
	log        *slog.Logger
	deployment string

	lacksSkipLocked bool
	shards          *shards

	// Separate pools, so that neither a slow report nor a full pool is taken for an outage.
	main, reports pool
	probe         *sql.DB
	spareProbeRow bool // used only by the probe
	health        health

	together together
	inserts  batcher[string, *insertion]
	changes  batcher[changeKey, *pendingChange]
	lookups  batcher[struct{}, *scheduleLookup]
	gate     Gate

	roster    roster
	stampedAt sync.Map // for each queue, when this node last stamped it

	lockedAt   sync.Map       // for each queue, when a write last waited for a lock in vain
	complaints rate.Sometimes // of rows that are not understood
}

// Open connects to a database whose schema is current.
func Open(ctx context.Context, database *dburl.Database, log *slog.Logger) (*Store, error) {
	s := &Store{dialect: dialectOf(database), database: database, log: log, probe: database.Open(1)}
	s.clock, s.clockSteps = clock.New(s.noteStep), make(chan clock.Step, 16)
	s.main = pool{db: database.Open(s.writers), timeout: 5 * time.Second, health: &s.health}
	s.reports = pool{db: database.Open(8), timeout: time.Minute, health: &s.health}
	s.roster.queues = map[task.QueueNum]*listed{}
	s.complaints.Interval = time.Minute
	s.inserts.flush, s.changes.flush = s.flushInserts, s.flushChanges
	s.inserts.overlap = min(s.writers-1, 2)
	s.lookups.flush, s.lookups.patience, s.gate = s.flushLookups, sharedPatience, openGate
	s.startSharing()

	err := checkSchema(ctx, database, s.probe)
	if err == nil {
		err = s.probe.QueryRowContext(ctx, "SELECT name FROM delayd_deployment").Scan(&s.deployment)
	}
	if err == nil {
		err = s.suitVitess(ctx)
	}
	if err == nil {
		err = s.ping(ctx)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", database, err)
	}
	if err := database.MakePrivate(); err != nil {
		log.Warn("other users can read the store's files, which hold secrets; make this user their owner", "error", err)
	}
	s.warnOfServer(ctx)
	s.report(s.tryWrite(ctx))
	return s, nil
}

// leastPacket holds one task of the largest size, escaped, with its history.
const leastPacket = 1 << 20

// warnOfServer says what the server lacks. That is no reason to refuse it, since most tasks never meet the lack.
func (s *Store) warnOfServer(ctx context.Context) {
	if s.database.SQLite {
		return
	}
	if size := s.database.MaxStatement(); size < leastPacket {
		s.log.Warn("the store's max_allowed_packet is too small for the largest task: such a task is refused, and stalls an outbox; set it to 4M or more",
			"max_allowed_packet", size)
	}
	// Asked by trying it, because a proxy reports a version of its own.
	_, err := s.probe.ExecContext(ctx, "SELECT 1 FROM delayd_deployment WHERE singleton = 0 FOR UPDATE SKIP LOCKED")
	s.lacksSkipLocked = isMySQL(err, syntaxError)
	if s.lacksSkipLocked {
		s.log.Warn("the store is older than MySQL 8.0 or MariaDB 10.6, so one row that another session locks can stall its whole queue; upgrade it")
	}
}

// Close releases the connections.
func (s *Store) Close() error {
	return errors.Join(s.main.db.Close(), s.reports.db.Close(), s.probe.Close())
}

// Now estimates the store's clock, without a round trip.
func (s *Store) Now() task.Millis { return s.clock.Now() }

// Deployment returns the random name that the store got when it was created.
func (s *Store) Deployment() string { return s.deployment }
