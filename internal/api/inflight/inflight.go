// Package inflight bounds the bytes of the requests and replies that a node holds at once.
package inflight

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/task"
)

const (
	// Free is the size up to which a message costs less than its call does anyway, and is not counted.
	Free = 4 << 10
	// Window is how much of a request may arrive before it has room.
	Window = 64 << 10

	// maxWait ends before the Go client gives a node up.
	maxWait     = 3 * time.Second
	maxTransfer = time.Minute
)

// ErrSlow is for a caller whose request was cut off by Watch.
var ErrSlow = task.Refuse(task.Overloaded, "the request arrived too slowly for a busy node; send it again, or in smaller batches")

// Budget is one node's room. A call's work takes a few times the size of its messages.
type Budget struct {
	requests, replies classes
	onRefusal         func(context.Context, error)
}

// classes keep messages of unlike sizes apart, so that none waits behind a much larger one.
type classes [3]class

type class struct {
	largest, capacity int
	free              *semaphore.Weighted
	waiting           atomic.Int64 // the bytes that those in line hold meanwhile
	maxWaiting        int64
	full              error
}

// New returns a budget that tells onRefusal of each call that it turns away.
func New(onRefusal func(context.Context, error)) *Budget {
	b := &Budget{onRefusal: onRefusal}
	b.requests.init([...]int{4 << 20, 8 << 20, 16 << 20}, 16<<20,
		"too many requests of this size are in flight, and this one was not started; slow down and try again")
	b.replies.init([...]int{8 << 20, 16 << 20, 16 << 20}, 32<<20,
		"too many replies of this size are waiting to be read; try again, as a change may have been made")
	return b
}

func (cs *classes) init(capacities [3]int, maxWaiting int64, full string) {
	// The second takes any call on one task, even in base64.
	for i, largest := range [...]int{Window, 2 * task.MaxPayload, task.MaxRequest} {
		cs[i] = class{
			largest: largest, capacity: capacities[i], free: semaphore.NewWeighted(int64(capacities[i])),
			maxWaiting: maxWaiting, full: task.Refuse(task.Overloaded, "%s", full),
		}
	}
}

func (cs *classes) of(size int) *class {
	for i := range cs {
		if size <= cs[i].largest {
			return &cs[i]
		}
	}
	return &cs[len(cs)-1]
}

// Request waits for room for a request of which no more than Window has been read.
func (b *Budget) Request(ctx context.Context, size int) (*Room, error) {
	return b.take(ctx, b.requests.of(size), size, min(size, Window))
}

// Reply waits for room to encode and send a reply.
func (b *Budget) Reply(ctx context.Context, size int) (*Room, error) {
	return b.take(ctx, b.replies.of(size), size, size)
}

func (b *Budget) take(ctx context.Context, c *class, size, keptMeanwhile int) (*Room, error) {
	if size <= Free {
		return nil, nil
	}
	size = min(size, c.capacity)
	if c.free.TryAcquire(int64(size)) || c.wait(ctx, int64(size), int64(keptMeanwhile)) {
		return &Room{class: c, size: size}, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	b.onRefusal(ctx, c.full)
	return nil, c.full
}

func (c *class) wait(ctx context.Context, size, keptMeanwhile int64) bool {
	defer c.waiting.Add(-keptMeanwhile)
	if c.waiting.Add(keptMeanwhile) > c.maxWaiting {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	return c.free.Acquire(ctx, size) == nil
}

// Room is the room of one message. It is nil for one that is not counted.
type Room struct {
	class *class
	size  int

	mu       sync.Mutex
	watch    *time.Timer
	released bool
}

// Watch covers the time in which the message crosses the network, at its
// caller's pace. If that is slow while others wait for the room, or lasts a
// minute, it calls cut and releases the room. cut must not block.
func (r *Room) Watch(cut func()) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	began, grace := time.Now(), 2*time.Second+time.Duration(r.size)*time.Second/(1<<20)
	r.watch = time.AfterFunc(grace, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		switch {
		case r.watch == nil:
		case r.class.waiting.Load() == 0 && time.Since(began) < maxTransfer:
			r.watch.Reset(maxWait / 10)
		default:
			cut()
			r.release()
		}
	})
}

// Arrived ends the Watch of a request, and reports whether it still has its room.
func (r *Room) Arrived() bool {
	if r == nil {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unwatch()
	return !r.released
}

// Release gives the room back, and ends any Watch. It may be called again.
func (r *Room) Release() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release()
}

func (r *Room) release() {
	r.unwatch()
	if !r.released {
		r.released = true
		r.class.free.Release(int64(r.size))
	}
}

func (r *Room) unwatch() {
	if r.watch != nil {
		r.watch.Stop()
		r.watch = nil
	}
}
