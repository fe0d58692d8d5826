// Package merge makes batches of concurrent calls, for the Go client's RPCs and the inbox's transactions.
package merge

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/delayd/delayd/internal/task"
)

const (
	// MaxSenders is how many batches one group has in flight. Calls beyond that
	// wait for one of them to end, and then leave together.
	MaxSenders = 4
	// maxBatchBytes of payload leave ample room in a request for the other fields.
	maxBatchBytes = task.MaxRequest / 2
)

// ErrAborted is the error of a batch that failed after it was given up.
var ErrAborted = errors.New("the batch was given up")

// Batcher merges concurrent calls of the same group into one batch. It has no
// timer, no goroutine while idle, and holds only calls whose caller still waits.
type Batcher[Group comparable, Item, Result any] struct {
	// Send returns a result for each item, in order.
	Send func(context.Context, Group, []Item) ([]Result, error)
	// Ordered is for changes that must not land after their caller has given up and asked for another.
	// One caller's leaving then ends the batch, and the others get ErrAborted. Otherwise it ends with the last's.
	Ordered bool

	mu    sync.Mutex
	lines map[Group]*line
}

type line struct {
	waiting list.List // of *call
	senders int
}

type call[Item, Result any] struct {
	item   Item
	size   int
	done   chan struct{}
	leave  func() // set once it is in a batch
	result Result
	err    error
}

// Do sends an item with a payload of size bytes, and waits for its result.
func (b *Batcher[Group, Item, Result]) Do(ctx context.Context, group Group, item Item, size int) (Result, error) {
	c := &call[Item, Result]{item: item, size: size, done: make(chan struct{})}
	b.mu.Lock()
	if b.lines == nil {
		b.lines = map[Group]*line{}
	}
	l := b.lines[group]
	if l == nil {
		l = &line{}
		b.lines[group] = l
	}
	place := l.waiting.PushBack(c)
	if l.senders < MaxSenders {
		l.senders++
		go b.drain(group, l)
	}
	b.mu.Unlock()

	select {
	case <-c.done:
		return c.result, c.err
	case <-ctx.Done():
		b.mu.Lock()
		defer b.mu.Unlock()
		l.waiting.Remove(place)
		if c.leave != nil {
			c.leave()
		}
		var none Result
		return none, ctx.Err()
	}
}

// Waiting counts a group's calls that are not yet in a batch.
func (b *Batcher[Group, Item, Result]) Waiting(group Group) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := b.lines[group]; l != nil {
		return l.waiting.Len()
	}
	return 0
}

func (b *Batcher[Group, Item, Result]) drain(group Group, l *line) {
	for {
		ctx, abort := context.WithCancel(context.Background())
		calls, items := b.take(group, l, abort)
		if len(calls) == 0 {
			abort()
			return
		}
		results, err := b.Send(ctx, group, items)
		if err != nil && ctx.Err() != nil {
			err = ErrAborted
		}
		abort()
		if err == nil && len(results) != len(calls) {
			err = fmt.Errorf("delayd: the server sent %d results for %d items", len(results), len(calls))
		}
		for i, c := range calls {
			if c.err = err; err == nil {
				c.result = results[i]
			}
			close(c.done)
		}
	}
}

// take returns the next batch. If there is none, it retires the sender.
func (b *Batcher[Group, Item, Result]) take(group Group, l *line, abort func()) (calls []*call[Item, Result], items []Item) {
	b.mu.Lock()
	defer b.mu.Unlock()
	left := 0
	leave := func() { // called with mu locked
		left++
		if b.Ordered || left == len(calls) {
			abort()
		}
	}
	for size := 0; l.waiting.Len() > 0 && len(calls) < task.MaxBatch && size < maxBatchBytes; {
		c := l.waiting.Remove(l.waiting.Front()).(*call[Item, Result])
		c.leave = leave
		calls, items, size = append(calls, c), append(items, c.item), size+c.size
	}
	if len(calls) == 0 {
		l.senders--
		if l.senders == 0 {
			delete(b.lines, group)
		}
	}
	return calls, items
}
