package dispatch

import (
	"context"
	"slices"
	"sync"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

// hintBuffer is how many hints a courier keeps. Past it, the courier is behind.
const hintBuffer = 4096

// source is what caused a claim.
type source string

const (
	byBackend source = "backend"
	byBacklog source = "backlog"
	bySweep   source = "sweep"
)

// wakeups says which tasks to claim next. While a courier keeps up, those are the
// backend's hints. When it falls behind, the hints are dropped and it makes a
// pass through the store until it has caught up, so memory stays bounded.
type wakeups struct {
	index *index

	mu     sync.Mutex
	hints  []task.Hint
	missed *task.Cursor // the earliest hint dropped: where the next pass starts
	swept  *task.Cursor // the earliest task that the sweep found
	// first is claimed before all else: tasks that a claim failed on or left out, or that the deep sweep found. A pass might miss them.
	first       []task.Hint
	firstSource source

	// Only the claim loop touches these.
	pass *pass
	view view
}

// view is the queue's settings and the breaker's state, for one turn of the claim loop.
type view struct {
	*queue.Queue
	breakerOpen bool
}

func (w *wakeups) add(hints []task.Hint) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, h := range hints {
		if h.ID == "" {
			w.miss(h.At)
			continue
		}
		w.hints = append(w.hints, h)
		if len(w.hints) > hintBuffer {
			w.dropHints()
		}
	}
}

// putFirst puts tasks at the front of the line. What does not fit, the sweep finds again.
func (w *wakeups) putFirst(hints []task.Hint, source source) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(hints) > 0 && len(w.first) < hintBuffer {
		w.first, w.firstSource = append(w.first, hints...), source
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

// found takes an overdue task that the sweep saw.
func (w *wakeups) found(h task.Hint) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// An id less its last byte sorts just before it.
	before := task.Cursor{At: h.At, ID: h.ID[:len(h.ID)-1]}
	if w.swept == nil || before.Before(*w.swept) {
		w.swept = &before
	}
}

// forget drops everything, and returns the hints. With no view left, the courier reads the store before it claims again.
func (w *wakeups) forget() []task.Hint {
	w.mu.Lock()
	defer w.mu.Unlock()
	hints := w.hints
	if w.missed != nil {
		hints = append(hints, task.Hint{Queue: w.index.queue, At: w.missed.At})
	}
	w.hints, w.first, w.missed, w.swept, w.pass, w.view = nil, nil, nil, nil, nil, view{}
	return hints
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
func (w *wakeups) plan(v view) bool {
	w.view = v
	w.mu.Lock()
	defer w.mu.Unlock()
	// Overdue tasks with hints still waiting mean a slow courier, not a lossy backend.
	slow := w.swept != nil && len(w.hints) > 0
	if w.pass == nil && (w.missed != nil || slow) {
		w.dropHints()
		w.pass, w.missed = newPass(*w.missed, byBacklog, false), nil
	}
	if w.pass != nil && len(w.hints) > 0 {
		w.pass.grace = false // the backend is at work, and its hints must not wait behind the sweep's grace
	}
	switch {
	case w.swept == nil:
	case w.pass == nil:
		w.pass = newPass(*w.swept, bySweep, true)
	case v.Fair:
		w.miss(w.swept.At) // the pass must go on to the last groups, so the next one starts here
	default:
		w.pass.rewind(*w.swept)
	}
	w.swept = nil
	return w.pass != nil || len(w.hints)+len(w.first) > 0
}

// count returns how many tasks take would return, and leaves them in line.
func (w *wakeups) count(ctx context.Context, n int) (int, error) {
	w.mu.Lock()
	first, hints := len(w.first), len(w.hints)
	w.mu.Unlock()
	if first > 0 {
		return min(first, n), nil
	}
	if w.pass == nil {
		return min(hints, n), nil
	}
	ahead := *w.pass
	found, err := w.read(ctx, &ahead, n)
	if err == nil && len(found) == 0 {
		w.pass = nil
	}
	return len(found), err
}

// take returns up to n tasks to claim.
func (w *wakeups) take(ctx context.Context, n int) ([]task.Hint, source, error) {
	if hints, source, ok := w.takeBuffered(n); ok {
		return hints, source, nil
	}
	source := w.pass.source
	hints, err := w.read(ctx, w.pass, n)
	if err == nil && len(hints) < n {
		w.pass = nil
	}
	return hints, source, err
}

// takeHints returns all of the backend's hints, even during a pass.
func (w *wakeups) takeHints() []task.Hint {
	w.mu.Lock()
	defer w.mu.Unlock()
	hints := w.hints
	w.hints = nil
	return hints
}

// takeBuffered reports false if it is the pass's turn.
func (w *wakeups) takeBuffered(n int) ([]task.Hint, source, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	line, source := &w.hints, byBackend
	if len(w.first) > 0 {
		line, source = &w.first, w.firstSource
	} else if w.pass != nil {
		return nil, "", false
	}
	n = min(n, len(*line))
	hints := (*line)[:n:n]
	*line = (*line)[n:]
	return hints, source, true
}

// read moves a pass on, and drops the hints whose tasks it will come to.
func (w *wakeups) read(ctx context.Context, p *pass, n int) ([]task.Hint, error) {
	mark, until := w.index.markNow(), w.index.store.Now().Add(leadOf(w.view.Queue))
	if p.grace {
		until = until.Add(-graceOf(w.view.Queue))
	}
	var dropped []task.Hint
	w.mu.Lock()
	w.hints = slices.DeleteFunc(w.hints, func(h task.Hint) bool {
		covered := p.willRead(h) && h.At >= mark && h.At <= until
		if covered {
			dropped = append(dropped, h)
		}
		return covered
	})
	w.mu.Unlock()
	hints, err := p.next(ctx, w.index, until, w.view.breakerOpen, n)
	if err != nil {
		w.add(dropped) // the mark may have jumped past them
	}
	return hints, err
}
