package dev

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/backend/heapqueue"
	"github.com/delayd/delayd/internal/backend/horizon"
	"github.com/delayd/delayd/internal/task"
)

// waker is the node's backend: timers in memory, as time passes by itself, and a way for an advance to wake tasks at once.
type waker struct {
	backend.Backend
	log *slog.Logger
	// armed counts the writes that have given a task a time.
	armed atomic.Int64
	// running is the dispatcher's wake function, once it has started.
	running atomic.Pointer[func([]task.Hint)]
}

func newWaker(log *slog.Logger) *waker { return &waker{log: log} }

func (w *waker) open(_ context.Context, source backend.DueSource) (backend.Backend, error) {
	w.Backend = horizon.New(source, heapqueue.New(), w.log)
	return w, nil
}

func (w *waker) Arm(hints []task.Hint) {
	if len(hints) > 0 {
		w.armed.Add(1)
	}
	w.Backend.Arm(hints)
}

func (w *waker) Run(ctx context.Context, wake func([]task.Hint)) {
	w.running.Store(&wake)
	w.Backend.Run(ctx, wake)
}

// wake may lose its hints, like any backend, so an advance repeats it until the tasks have started.
func (w *waker) wake(hints []task.Hint) {
	if wake := w.running.Load(); wake != nil && len(hints) > 0 {
		(*wake)(hints)
	}
}
