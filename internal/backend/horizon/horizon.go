// Package horizon makes a backend of in-memory timers. It keeps only the tasks
// that are due in the next few seconds; the rest, most of which are cancelled
// long before, stay in the store and cost nothing here.
//
// A task reaches the timers in one of two ways. The loader publishes a bound
// and then reads the rows up to it; a writer commits its row and then, in Arm,
// compares it with the bound. Whichever goes second sees the other's work, so
// no task falls between them.
package horizon

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
)

const (
	// maxKept caps one queue's hints. Beyond it, backlog hints stand in for them.
	maxKept = 20_000
	// backlogSpan is the stretch of time that one backlog hint stands for.
	backlogSpan task.Millis = 20
	// maxSleep bounds how long a jump of the clock goes unnoticed.
	maxSleep = 250 * time.Millisecond
)

// Timers keeps hints until they are due. It need not be safe for concurrent use.
type Timers interface {
	Add(h task.Hint)
	// Advance appends to due what is due by now, earliest first. now may go back.
	Advance(now task.Millis, due []task.Hint) []task.Hint
	// Next returns when to call Advance again, or task.Forever when empty.
	Next() task.Millis
}

// Backend is a backend.Backend over Timers.
type Backend struct {
	source  backend.DueSource
	loading *loop.Tracker
	nudge   chan struct{}

	mu     sync.Mutex
	timers Timers
	bound  task.Millis // the loader answers for what is later; 0 outside Run
	alarm  task.Millis // when the driver will next look
	// kept has an entry for each timer, which is false once it is disarmed.
	kept map[task.QueueNum]map[task.Cursor]bool
}

// New returns a backend that keeps timers filled from source.
func New(source backend.DueSource, timers Timers, log *slog.Logger) *Backend {
	return &Backend{
		source:  source,
		loading: loop.NewTracker(log, "loading tasks that are due soon"),
		nudge:   make(chan struct{}, 1),
		timers:  timers,
		kept:    map[task.QueueNum]map[task.Cursor]bool{},
	}
}

// Arm keeps the hints that the loader may already have passed.
func (b *Backend) Arm(hints []task.Hint) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, h := range hints {
		switch {
		case h.At > b.bound:
		case len(b.kept[h.Queue]) < maxKept || b.keeps(h):
			b.keep(h)
		default:
			b.keepBacklog(h.Queue, h.At, h.At)
		}
	}
}

// Disarm silences hints. Their timers run out within the horizon anyway.
func (b *Backend) Disarm(hints []task.Hint) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, h := range hints {
		if b.keeps(h) {
			b.kept[h.Queue][h.Cursor()] = false
		}
	}
}

// Run loads and fires hints until ctx ends.
func (b *Backend) Run(ctx context.Context, wake func([]task.Hint)) {
	var loader sync.WaitGroup
	loader.Go(func() { b.keepLoaded(ctx) })
	defer loader.Wait()

	var due []task.Hint
	for {
		var next task.Millis
		due, next = b.takeDue(due[:0])
		if len(due) > 0 {
			wake(due)
		}
		var alarm <-chan time.Time
		if next != task.Forever {
			alarm = time.After(min(next.Sub(b.source.Now()), maxSleep))
		}
		select {
		case <-ctx.Done():
			return
		case <-alarm:
		case <-b.nudge:
		}
	}
}

// Err says why the store could not be read.
func (b *Backend) Err() error { return b.loading.Err() }

// Close has nothing to release.
func (b *Backend) Close() error { return nil }

func (b *Backend) takeDue(buffer []task.Hint) (due []task.Hint, next task.Millis) {
	b.mu.Lock()
	defer b.mu.Unlock()
	expired := b.timers.Advance(b.source.Now(), buffer)
	due = expired[:0]
	for _, h := range expired {
		kept := b.kept[h.Queue]
		armed := kept[h.Cursor()]
		delete(kept, h.Cursor())
		if len(kept) == 0 {
			delete(b.kept, h.Queue)
		}
		if h.ID == "" {
			h.At -= backlogSpan - 1
		}
		if armed {
			due = append(due, h)
		}
	}
	b.alarm = b.timers.Next()
	return due, b.alarm
}

func (b *Backend) keeps(h task.Hint) bool {
	_, ok := b.kept[h.Queue][h.Cursor()]
	return ok
}

func (b *Backend) keep(h task.Hint) {
	if !b.keeps(h) {
		b.timers.Add(h)
	}
	if b.kept[h.Queue] == nil {
		b.kept[h.Queue] = map[task.Cursor]bool{}
	}
	b.kept[h.Queue][h.Cursor()] = true
	if h.At < b.alarm {
		b.alarm = h.At
		select {
		case b.nudge <- struct{}{}:
		default:
		}
	}
}

// keepBacklog covers a stretch of a queue with one timer for each backlogSpan.
// The timer is set for the span's end, and takeDue points its hint at the start.
func (b *Backend) keepBacklog(queue task.QueueNum, from, until task.Millis) {
	for start := from - from%backlogSpan; start <= until; start += backlogSpan {
		b.keep(task.Hint{Queue: queue, At: start + backlogSpan - 1})
	}
}
