package dispatch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// hintBuffer is how many hints a lane keeps. Past it, the lane is behind.
const hintBuffer = 4096

// source is what caused a claim.
type source string

const (
	byBackend source = "backend"
	byBacklog source = "backlog"
	bySweep   source = "sweep"
)

// wakeups says which tasks to claim next. While a lane keeps up, those are the
// backend's hints. When it falls behind, the hints are dropped and it reads
// the store in due order until it has caught up, so memory stays bounded.
type wakeups struct {
	queue task.QueueNum
	store task.DueSource

	mu     sync.Mutex
	hints  []task.Hint
	missed *task.Cursor // the earliest hint dropped: where the next pass starts
	swept  *task.Cursor // the earliest task that the sweep found

	pass *pass // only the claim loop touches it
}

// pass is one read through the store. It keeps a cursor, because the head of
// the index is strewn with entries that MySQL has yet to purge.
type pass struct {
	after  task.Cursor
	source source
	grace  time.Duration // what has been due for less is left to the backend
}

func (w *wakeups) add(hints []task.Hint) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, h := range hints {
		if h.ID == "" {
			w.miss(h.At)
			continue
		}
		if w.hints = append(w.hints, h); len(w.hints) > hintBuffer {
			w.dropHints()
		}
	}
}

// readFrom asks for a pass over all that is due from a time on.
func (w *wakeups) readFrom(at task.Millis) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.miss(at)
}

// fallBehind trades the hints for a pass over their tasks.
func (w *wakeups) fallBehind() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dropHints()
}

// found takes the earliest overdue task that the sweep saw.
func (w *wakeups) found(h task.Hint) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// An id less its last byte sorts just before it.
	w.swept = &task.Cursor{At: h.At, ID: h.ID[:len(h.ID)-1]}
}

// forget drops everything, for a lane that will read from the head when it starts again.
func (w *wakeups) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hints, w.missed, w.swept, w.pass = nil, &task.Cursor{}, nil, nil
}

func (w *wakeups) dropHints() {
	for _, h := range w.hints {
		w.miss(h.At)
	}
	w.hints = nil
}

func (w *wakeups) miss(at task.Millis) {
	if w.missed == nil || at < w.missed.At {
		w.missed = &task.Cursor{At: at}
	}
}

// plan starts or rewinds a pass where one is called for, and reports whether there may be work.
func (w *wakeups) plan() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pass == nil && (w.missed != nil || w.swept != nil && len(w.hints) > 0) {
		// Overdue tasks with hints still waiting mean a slow lane, not a lossy backend.
		w.dropHints()
		w.pass, w.missed = &pass{after: *w.missed, source: byBacklog}, nil
	}
	if w.pass != nil && len(w.hints) > 0 {
		w.pass.grace = 0 // the backend is at work, and its hints must not wait behind the sweep's grace
	}
	switch {
	case w.swept == nil:
	case w.pass == nil:
		w.pass = &pass{after: *w.swept, source: bySweep, grace: sweepGrace}
	case w.swept.Before(w.pass.after):
		w.pass.after = *w.swept
	}
	w.swept = nil
	return w.pass != nil || len(w.hints) > 0
}

// peek returns up to n tasks to claim. They stay first in line until taken.
func (w *wakeups) peek(ctx context.Context, n int) ([]task.Hint, source, error) {
	if p := w.pass; p != nil {
		until := w.store.Now().Add(-p.grace)
		w.mu.Lock()
		w.hints = slices.DeleteFunc(w.hints, func(h task.Hint) bool { return p.after.Before(h.Cursor()) && h.At <= until })
		w.mu.Unlock()
		hints, err := w.store.Waiting(ctx, w.queue, p.after, until, n)
		if err == nil && len(hints) == 0 {
			w.pass = nil
		}
		return hints, p.source, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.hints[:min(n, len(w.hints))]), byBackend, nil
}

// take is peek, moving on past what it returns.
func (w *wakeups) take(ctx context.Context, n int) ([]task.Hint, source, error) {
	if w.pass == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		n = min(n, len(w.hints))
		hints := w.hints[:n:n]
		w.hints = w.hints[n:]
		return hints, byBackend, nil
	}
	hints, source, err := w.peek(ctx, n)
	if len(hints) == n {
		w.pass.after = hints[n-1].Cursor()
	} else if err == nil {
		w.pass = nil
	}
	return hints, source, err
}
