package horizon

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/task"
)

const (
	// reach is how far ahead tasks are kept.
	reach        = 5 * time.Second
	loadInterval = time.Second
	// lookBack is where the loader starts on a queue that is new to it. The
	// dispatcher reads what is overdue, but may have done so a moment earlier.
	lookBack    = 2 * time.Second
	pageSize    = 1000
	readTimeout = 5 * time.Second
)

// cursors says, for each queue that is awake, where the loader reads on.
type cursors map[task.QueueNum]task.Cursor

func (b *Backend) keepLoaded(ctx context.Context) {
	defer b.publish(0)
	ticker := time.NewTicker(loadInterval)
	defer ticker.Stop()
	places := cursors{}
	for {
		var err error
		places, err = b.load(ctx, places)
		b.loading.Record(err)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// publish sets the bound that Arm compares with, and returns the one before.
func (b *Backend) publish(bound task.Millis) (previous task.Millis) {
	b.mu.Lock()
	defer b.mu.Unlock()
	previous, b.bound = b.bound, bound
	return previous
}

// load moves the horizon on, for every queue that is awake.
func (b *Backend) load(ctx context.Context, places cursors) (cursors, error) {
	now := b.source.Now()
	until := now.Add(reach)
	if b.publish(until) > until {
		clear(places) // the clock went back, and Arm no longer covers what they have passed
	}
	listing, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	queues, err := b.source.AwakeQueues(listing)
	if err != nil {
		return places, err
	}
	oldest := now.Add(-lookBack)
	reached := make([]task.Cursor, len(queues))
	failure := backend.ReadEach(queues, func(i int, queue task.QueueNum) (err error) {
		place, known := places[queue]
		if known && place.At < oldest {
			// After an outage, what is overdue is the dispatcher's to read.
			b.skip(queue, place.At, place.At)
		}
		if place.At < oldest {
			place = task.Cursor{At: oldest}
		}
		reached[i], err = b.loadQueue(ctx, queue, place, until)
		return err
	})
	moved := make(cursors, len(queues))
	for i, queue := range queues {
		moved[queue] = reached[i]
	}
	return moved, failure
}

// loadQueue arms a queue's tasks from place to until, and returns how far it got.
func (b *Backend) loadQueue(ctx context.Context, queue task.QueueNum, place task.Cursor, until task.Millis) (task.Cursor, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	for {
		hints, err := b.source.Waiting(ctx, queue, place, until, pageSize)
		if err != nil {
			return place, err
		}
		b.Arm(hints)
		if len(hints) < pageSize {
			break
		}
		place = hints[len(hints)-1].Cursor()
		// Overdue hints leave as fast as they come, so those never fill the queue.
		if b.full(queue) || place.At <= b.source.Now() {
			b.skip(queue, place.At, until)
			break
		}
	}
	return task.Cursor{At: until + 1}, nil
}

func (b *Backend) full(queue task.QueueNum) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.kept[queue]) >= maxKept
}

// skip leaves a stretch of a queue to the dispatcher.
func (b *Backend) skip(queue task.QueueNum, from, until task.Millis) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.keepBacklog(queue, from, until)
}
