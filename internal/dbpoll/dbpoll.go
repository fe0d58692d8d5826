// Package dbpoll wakes tasks by asking the store, at an interval, what is due.
//
// A row can become visible after its time has been polled, because its commit
// was slow. So a poll does not go on from where the last one ended, but from a
// little before. Of that overlap, the store returns only the tasks that are still unclaimed.
package dbpoll

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
)

// DefaultInterval is the time between polls that --poll-interval defaults to.
const DefaultInterval = 100 * time.Millisecond

const (
	// overlap is how late a commit may be. The sweep finds what is later still.
	overlap  = 2 * time.Second
	pageSize = 500
	// maxPages bounds one poll of one queue, so that it cannot hold up the others.
	maxPages    = 4
	readTimeout = 5 * time.Second
)

// Backend is a backend.Backend that needs nothing but the store.
type Backend struct {
	source   backend.DueSource
	interval time.Duration
	polling  *loop.Tracker

	// Only Run uses these.
	listed task.Millis                   // the time of the last poll that could list the queues
	behind map[task.QueueNum]task.Millis // for a queue that it could not read, that of the last which could

	mu    sync.Mutex
	woken map[task.Hint]bool // within the overlap, so as to wake each once
}

// New returns a backend that polls source every interval.
func New(source backend.DueSource, interval time.Duration, log *slog.Logger) *Backend {
	return &Backend{
		source:   source,
		interval: interval,
		polling:  loop.NewTracker(log, "polling the store"),
		woken:    map[task.Hint]bool{},
	}
}

// Arm lets a hint be woken again, as it must be after a claim found it early.
func (b *Backend) Arm(hints []task.Hint) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, h := range hints {
		delete(b.woken, h)
	}
}

// Disarm has nothing to do: the row is the only record.
func (b *Backend) Disarm([]task.Hint) {}

// Run polls until ctx ends.
func (b *Backend) Run(ctx context.Context, wake func([]task.Hint)) {
	ticker := time.NewTicker(b.interval)
	defer ticker.Stop()
	b.listed = b.source.Now()
	for {
		b.polling.Record(b.poll(ctx, wake))
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Err says why the store could not be read.
func (b *Backend) Err() error { return b.polling.Err() }

// Close has nothing to release.
func (b *Backend) Close() error { return nil }

func (b *Backend) poll(ctx context.Context, wake func([]task.Hint)) error {
	now := b.source.Now()
	polled := func(queue task.QueueNum) task.Millis { return min(cmp.Or(b.behind[queue], b.listed), now) }
	b.mu.Lock()
	maps.DeleteFunc(b.woken, func(h task.Hint, _ bool) bool { return h.At < polled(h.Queue).Add(-overlap) || h.At > now })
	b.mu.Unlock()

	listing, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	queues, err := b.source.AwakeQueues(listing)
	if err != nil {
		return err
	}
	behind := map[task.QueueNum]task.Millis{}
	var inTurn sync.Mutex // guards behind, and keeps calls of wake apart
	wakeInTurn := func(hints []task.Hint) {
		inTurn.Lock()
		defer inTurn.Unlock()
		wake(hints)
	}
	failure := backend.ReadEach(queues, func(_ int, queue task.QueueNum) error {
		err := b.pollQueue(ctx, queue, task.Cursor{At: polled(queue).Add(-overlap)}, now, wakeInTurn)
		if err != nil {
			inTurn.Lock()
			defer inTurn.Unlock()
			behind[queue] = polled(queue)
		}
		return err
	})
	b.listed, b.behind = now, behind
	return failure
}

func (b *Backend) pollQueue(ctx context.Context, queue task.QueueNum, place task.Cursor, until task.Millis, wake func([]task.Hint)) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	for range maxPages {
		page, err := b.source.Waiting(ctx, queue, place, until, pageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		place = page[len(page)-1].Cursor()
		full := len(page) == pageSize
		if fresh := b.notYetWoken(page); len(fresh) > 0 {
			wake(fresh)
		}
		if !full {
			return nil
		}
	}
	// The dispatcher reads the rest, at the pace at which it can deliver.
	wake([]task.Hint{{Queue: queue, At: place.At}})
	return nil
}

func (b *Backend) notYetWoken(hints []task.Hint) []task.Hint {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(hints, func(h task.Hint) bool {
		repeated := b.woken[h]
		b.woken[h] = true
		return repeated
	})
}
