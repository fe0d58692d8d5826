// Package catalog keeps the queues: their settings, each node's roster of them, and what the
// nodes agree on through a queue's row. It also records how far each outbox has been relayed.
package catalog

import (
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Catalog is safe for concurrent use.
type Catalog struct {
	*sqldb.DB

	roster roster
}

// New returns the catalog in a database.
func New(db *sqldb.DB) *Catalog {
	return &Catalog{DB: db, roster: roster{queues: map[task.QueueNum]*listed{}}}
}
