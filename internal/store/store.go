// Package store makes the writes that decide a task's fate, and reads the wake index.
//
// Every write is one autocommit statement with a condition, and so the database decides every race
// between nodes. There are no transactions, so a node that stalls or is cut off holds no lock.
package store

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/sqldb"
)

// Store is safe for concurrent use.
type Store struct {
	*catalog.Catalog

	together together
	// By queue name. Calls that only insert have a line of their own, whose flushes may overlap.
	inserts, changes Batcher[string, pendingChange]
	gate             Gate

	lockedAt   sync.Map       // for each queue, when a write last waited for a lock in vain
	complaints rate.Sometimes // of rows that are not understood
}

// Open connects to a database whose schema is current.
func Open(ctx context.Context, database *dburl.Database, log *slog.Logger) (*Store, error) {
	db, err := sqldb.Open(ctx, database, log)
	if err != nil {
		return nil, err
	}
	s := &Store{Catalog: catalog.New(db), gate: openGate}
	s.complaints.Interval = time.Minute
	s.inserts.Flush, s.changes.Flush = s.flushChanges, s.flushChanges
	s.inserts.Overlap = min(s.Writers-1, 2)
	s.startSharing()
	return s, nil
}
