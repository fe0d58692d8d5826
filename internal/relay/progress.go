package relay

import (
	"context"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
)

const recordEvery = 2 * time.Second

// progress is how far a relay has got, for its metric and for every node's retention.
type progress struct {
	mu     sync.Mutex
	oldest time.Time // when the oldest row that may be waiting was written
	// On the store's clock, and 0 until the first read.
	readAt, relayedUntil task.Millis
}

func (p *progress) begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.oldest = time.Now()
}

// read takes when a read began, the age of its oldest row, and whether it found all that wait. While some
// wait unread, cancels overtake them, and retention must keep the tasks that remember those.
func (p *progress) read(at task.Millis, age time.Duration, foundAll bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.oldest, p.readAt = time.Now().Add(-age), at
	if foundAll {
		p.relayedUntil = at.Add(-age)
	}
}

func (p *progress) lag() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.oldest)
}

// record tells the store, even of an outbox that has never been read.
func (r *Relay) record(ctx context.Context) {
	r.progress.mu.Lock()
	if r.progress.readAt > r.Intake.Store.Now().Add(recordEvery) { // the store's clock has gone back
		r.progress.readAt, r.progress.relayedUntil = 0, 0
	}
	outbox := catalog.Outbox{Name: r.Outbox.name, QueuePrefix: r.Outbox.prefix, ReadAt: r.progress.readAt, RelayedUntil: r.progress.relayedUntil}
	r.progress.mu.Unlock()
	err := r.Intake.Store.RecordOutbox(ctx, outbox)
	loop.Warn(ctx, r.Log.With("outbox", r.Outbox.name), r.Intake.Store, "recording how far the outbox has been relayed failed", err)
}
