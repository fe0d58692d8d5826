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
	requests, replies lanes
	onRefusal         func(context.Context, error)
}

// lanes keep messages of unlike sizes apart, so that none waits behind a much larger one.
type lanes [3]lane

type lane struct {
	largest, capacity int
	room              *semaphore.Weighted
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

func (ls *lanes) init(capacities [3]int, maxWaiting int64, full string) {
	// The second takes any call on one task, even in base64.
	for i, largest := range [...]int{Window, 2 * task.MaxPayload, task.MaxRequest} {
		ls[i] = lane{
			largest: largest, capacity: capacities[i], room: semaphore.NewWeighted(int64(capacities[i])),
			maxWaiting: maxWaiting, full: task.Refuse(task.Overloaded, "%s", full),
		}
	}
}

func (ls *lanes) of(size int) *lane {
	for i := range ls {
		if size <= ls[i].largest {
			return &ls[i]
		}
	}
	return &ls[len(ls)-1]
}

// Request waits for room for a request of which no more than Window has been read.
func (b *Budget) Request(ctx context.Context, size int) (*Hold, error) {
	return b.take(ctx, b.requests.of(size), size, min(size, Window))
}

// Reply waits for room to encode and send a reply.
func (b *Budget) Reply(ctx context.Context, size int) (*Hold, error) {
	return b.take(ctx, b.replies.of(size), size, size)
}

func (b *Budget) take(ctx context.Context, l *lane, size, heldMeanwhile int) (*Hold, error) {
	if size <= Free {
		return nil, nil
	}
	size = min(size, l.capacity)
	if l.room.TryAcquire(int64(size)) || l.wait(ctx, int64(size), int64(heldMeanwhile)) {
		return &Hold{lane: l, size: size}, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	b.onRefusal(ctx, l.full)
	return nil, l.full
}

func (l *lane) wait(ctx context.Context, size, heldMeanwhile int64) bool {
	defer l.waiting.Add(-heldMeanwhile)
	if l.waiting.Add(heldMeanwhile) > l.maxWaiting {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	return l.room.Acquire(ctx, size) == nil
}

// Hold is the room of one message. It is nil for one that is not counted.
type Hold struct {
	lane *lane
	size int

	mu       sync.Mutex
	watch    *time.Timer
	released bool
}

// Watch covers the time in which the message crosses the network, at its
// caller's pace. If that is slow while others wait for the room, or lasts a
// minute, it calls cut and releases the room. cut must not block.
func (h *Hold) Watch(cut func()) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	began, grace := time.Now(), 2*time.Second+time.Duration(h.size)*time.Second/(1<<20)
	h.watch = time.AfterFunc(grace, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		switch {
		case h.watch == nil:
		case h.lane.waiting.Load() == 0 && time.Since(began) < maxTransfer:
			h.watch.Reset(maxWait / 10)
		default:
			cut()
			h.release()
		}
	})
}

// Arrived ends the Watch of a request, and reports whether it still has its room.
func (h *Hold) Arrived() bool {
	if h == nil {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unwatch()
	return !h.released
}

// Release gives the room back, and ends any Watch. It may be called again.
func (h *Hold) Release() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.release()
}

func (h *Hold) release() {
	h.unwatch()
	if !h.released {
		h.released = true
		h.lane.room.Release(int64(h.size))
	}
}

func (h *Hold) unwatch() {
	if h.watch != nil {
		h.watch.Stop()
		h.watch = nil
	}
}
