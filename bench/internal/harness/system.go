// Package harness runs workloads against rows: delayd in its configurations, and its peers.
package harness

import (
	"context"
	"time"
)

// Callers is how many calls the generator keeps open, and how many callbacks a system may.
const Callers = 64

// Task is one timeout, as any system is asked for it.
type Task struct {
	Number  int64
	ID      string
	Due     time.Time
	Payload []byte
}

// System is a row's servers and its service: the process that sends callbacks.
type System interface {
	// Start runs the service, which POSTs each due payload to the URL.
	Start(ctx context.Context, callback string) error
	// Stop ends the service, if it runs, after it has recorded its work. Kill does not let it.
	Stop() error
	Kill()
	// Reset deletes every task, while the service is stopped.
	Reset(ctx context.Context) error
	Close()

	Schedule(ctx context.Context, t Task) error
	// ScheduleBatch takes the system's fastest way.
	ScheduleBatch(ctx context.Context, tasks []Task) error
	Cancel(ctx context.Context, t Task) (prevented bool, err error)

	// Pids returns the processes by their role: "service", "store" or "backend".
	Pids() map[string][]int
}

// statementCounter is a System that may know how many SQL statements its store has run.
type statementCounter interface {
	Statements(ctx context.Context) (count float64, known bool, err error)
}

// analyzer is a System whose query plans need fresh statistics after a load.
type analyzer interface {
	Analyze(ctx context.Context) error
}

// Row is a system in one configuration.
type Row struct {
	Name, About string
	Open        func(mysqld []string) (System, error)
	// Work is a peer's service, or a pull queue's worker. It runs in a process of its own until ctx ends; see Worker.
	Work func(ctx context.Context, store string, post func(context.Context, []byte) error) error
	// Sale, if set, takes Work's place in the workload "sale", and ShopSchema is what it adds to the shop's tables.
	Sale       func(ctx context.Context, shop *Shop) error
	ShopSchema []string

	OnlySale  bool          // no other workload applies
	Tuned     bool          // a peer at its best
	MaxBurst  int           // for a slow row, the most tasks that a drain may hold
	Notice    time.Duration // how long before its due time the system must have a task, to be punctual
	NoBatches bool          // ScheduleBatch is only a loop of single calls

	delayd  *delaydConfig
	waiting int // far-off tasks that are stored before any workload
}
