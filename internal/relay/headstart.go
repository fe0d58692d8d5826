package relay

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/loop"
)

const (
	// headStartLength is the longest that claims wait for a relay, once the store works.
	headStartLength = 3 * time.Second
	// staleAfter is how long a cancel may have been waiting before claims wait for it.
	staleAfter = time.Second
	// silentAfter is how long a read may take before its database is taken for dead.
	silentAfter = time.Second
	awaitEvery  = 20 * time.Millisecond
)

// Relays is all of a node's relays.
type Relays []*Relay

// AwaitCancels blocks while an outbox that may write to the queue has its head start.
func (all Relays) AwaitCancels(ctx context.Context, queue string) {
	for _, r := range all {
		for strings.HasPrefix(queue, r.Outbox.prefix) && r.claimsWait() {
			if !loop.Sleep(ctx, awaitEvery) {
				return
			}
		}
	}
}

func (r *Relay) claimsWait() bool { return r.headStart.claimsWait(r.Intake.Store.Err() != nil) }

// headStart keeps claims back while a relay catches up, since after an outage an
// outbox holds the cancels of tasks that are overdue by then.
//
// It begins when the relay falls behind, and not when the outage ends, so it
// does not matter who is first to see the end. The zero value is a relay that
// has just started, and is behind.
type headStart struct {
	mu        sync.Mutex
	current   time.Time // cancels that were written before this have been applied
	ends      time.Time // of the head start, which may be over; zero while the relay keeps up
	asked     time.Time // when the read under way began; zero if there is none
	failed    time.Time // when the latest read began, if it failed
	slow      bool      // a read took over silentAfter, and none has been quick since
	storeDown time.Time // when the store was last seen down
}

// claimsWait reports whether claims should wait.
func (h *headStart) claimsWait(storeIsDown bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if storeIsDown {
		h.storeDown = now
	}
	// The two may share a server, so only what the outbox does while the store is up shows that it is dead.
	silent := !h.asked.IsZero() && min(now.Sub(h.asked), now.Sub(h.storeDown)) > silentAfter
	if silent || h.failed.After(h.storeDown) {
		return false
	}
	behind := !h.ends.IsZero()
	if !behind && now.Sub(h.current) > staleAfter || behind && storeIsDown {
		h.ends = now.Add(headStartLength)
	}
	return now.Before(h.ends)
}

// reading notes that a read begins, and returns the time. Either read or unreadable follows.
func (h *headStart) reading() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.asked = time.Now()
	return h.asked
}

func (h *headStart) unreadable() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failed, h.asked = h.asked, time.Time{}
}

// read takes the age of the oldest cancel that the read found.
func (h *headStart) read(cancelAge time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// A database that hung is back. One that is always slow must not get one head start after another.
	slow := time.Since(h.asked) > silentAfter
	if !h.failed.IsZero() || slow && !h.slow {
		h.ends = time.Now().Add(headStartLength)
	}
	h.slow = slow || h.slow && time.Since(h.asked) > silentAfter/2
	h.current, h.asked, h.failed = h.asked.Add(-cancelAge), time.Time{}, time.Time{}
}

// fellBehind notes that the store did not take a batch.
func (h *headStart) fellBehind() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ends.IsZero() {
		h.ends = time.Now().Add(headStartLength)
	}
}

// caughtUp notes that all the rows which were there at a time have been applied.
func (h *headStart) caughtUp(asOf time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// More may have come during a slow pass. And a relay that is always slow must not get one head start after another.
	if time.Since(asOf) < staleAfter/2 {
		h.current, h.ends = asOf, time.Time{}
	}
}
