// Package mirror keeps a hint for every waiting task on a server, Redis or
// RabbitMQ, without ever making a caller wait for that server.
//
// Hints are buffered and written in batches. Nothing is retried: whenever a
// hint may have been lost, here or there, the server is refilled from the store.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
)

const (
	// maxPending bounds the buffer. Beyond it, hints are left to a refill.
	maxPending = 50_000
	batchSize  = 1000
	// writeGap is the least time between writes. Batches form in it.
	writeGap = 5 * time.Millisecond
	// Timeout bounds one exchange with the server or the store.
	Timeout = 5 * time.Second
)

// ErrNotReached is the state of a server that has not answered since the node started.
var ErrNotReached = errors.New("the server has not answered yet")

// Server is where the hints are kept.
type Server interface {
	// Add stores hints. It is called concurrently, as is Remove.
	Add(ctx context.Context, hints []task.Hint) error
	// Remove deletes hints, if the server can.
	Remove(ctx context.Context, hints []task.Hint) error
	// Check reports whether the server may have lost hints.
	Check(ctx context.Context) (lost bool, err error)
	// BeginRefill comes before the hints of all active queues are added again.
	BeginRefill(ctx context.Context) error
	// EndRefill comes after them, unless the refill failed.
	EndRefill(ctx context.Context) error
}

// Mirror is the Arm and Disarm of a backend.Backend.
type Mirror struct {
	source  backend.DueSource
	server  Server
	log     *slog.Logger
	writing *loop.Tracker
	lost    atomic.Bool
	tried   chan struct{}
	junk    atomic.Uint64
	junkLog rate.Sometimes

	mu      sync.Mutex
	pending map[task.Hint]bool // true to add, false to remove; the last word counts
	nudge   chan struct{}

	closing        chan struct{}
	stop           context.CancelFunc
	writer, keeper sync.WaitGroup
}

// Start returns at once, with a mirror that works until Close. It begins with a
// refill, because a crash, or a spell on another backend, leaves no trace on the server.
func Start(source backend.DueSource, server Server, log *slog.Logger) *Mirror {
	ctx, stop := context.WithCancel(context.Background())
	m := &Mirror{
		source: source, server: server, log: log,
		writing: loop.NewTracker(log, "writing hints"),
		tried:   make(chan struct{}),
		junkLog: rate.Sometimes{Interval: time.Minute},
		pending: map[task.Hint]bool{},
		nudge:   make(chan struct{}, 1),
		closing: make(chan struct{}),
		stop:    stop,
	}
	m.Lost()
	m.writer.Go(func() { m.keepWriting(ctx) })
	m.keeper.Go(func() { m.keepFilled(ctx) })
	return m
}

// Arm buffers hints to be added.
func (m *Mirror) Arm(hints []task.Hint) { m.buffer(hints, true) }

// Disarm buffers hints to be removed.
func (m *Mirror) Disarm(hints []task.Hint) { m.buffer(hints, false) }

// Lost asks for a refill.
func (m *Mirror) Lost() { m.lost.Store(true) }

// Err says why the server may lack hints. It is nil again after the refill.
func (m *Mirror) Err() error {
	select {
	case <-m.tried:
		return m.writing.Err()
	default:
		return ErrNotReached
	}
}

// Tried is closed when the first try to reach the server has ended, either way.
func (m *Mirror) Tried() <-chan struct{} { return m.tried }

// Close writes what is buffered, for at most Timeout, and stops.
func (m *Mirror) Close() {
	deadline := time.AfterFunc(Timeout, m.stop)
	defer deadline.Stop()
	close(m.closing)
	m.writer.Wait()
	m.stop()
	m.keeper.Wait()
}

func (m *Mirror) buffer(hints []task.Hint, add bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, h := range hints {
		if len(m.pending) < maxPending {
			m.pending[h] = add
		} else if add {
			m.Lost()
		}
	}
	select {
	case m.nudge <- struct{}{}:
	default:
	}
}

func (m *Mirror) keepWriting(ctx context.Context) {
	<-m.tried
	for open := true; open; {
		select {
		case <-m.nudge:
		case <-m.closing:
			open = false
		}
		gap := time.After(writeGap)
		if err := m.flush(ctx); err != nil {
			m.Lost()
			m.writing.Record(err)
		}
		<-gap
	}
}

// flush empties the buffer. At the first failure it drops the rest.
func (m *Mirror) flush(ctx context.Context) error {
	m.mu.Lock()
	pending := m.pending
	m.pending = map[task.Hint]bool{}
	m.mu.Unlock()

	var add, remove []task.Hint
	for h, wanted := range pending {
		if wanted {
			add = append(add, h)
		} else {
			remove = append(remove, h)
		}
	}
	SortByTime(add)
	if err := inBatches(ctx, add, m.server.Add); err != nil {
		return err
	}
	return inBatches(ctx, remove, m.server.Remove)
}

func inBatches(ctx context.Context, hints []task.Hint, write func(context.Context, []task.Hint) error) error {
	for batch := range slices.Chunk(hints, batchSize) {
		if err := bounded(ctx, func(ctx context.Context) error { return write(ctx, batch) }); err != nil {
			return err
		}
	}
	return nil
}

func bounded(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	return call(ctx)
}

// SortByTime puts the earliest hint first.
func SortByTime(hints []task.Hint) {
	slices.SortFunc(hints, func(a, b task.Hint) int { return cmp.Compare(a.At, b.At) })
}
