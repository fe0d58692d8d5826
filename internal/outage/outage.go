// Package outage remembers whether a piece of a backend works, and logs each
// change once, however often the failing call is tried.
package outage

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// Tracker follows one activity. It is safe for concurrent use.
type Tracker struct {
	log *slog.Logger

	mu  sync.Mutex
	err error
}

// NewTracker returns a tracker for an activity, such as "reading from Redis".
func NewTracker(log *slog.Logger, activity string) *Tracker {
	return &Tracker{log: log.With("activity", activity)}
}

// Record takes the result of the latest try. Being stopped is no failure.
func (t *Tracker) Record(err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err != nil && t.err == nil:
		t.log.Warn("backend is failing", "error", err)
	case err == nil && t.err != nil:
		t.log.Info("backend has recovered")
	}
	t.err = err
}

// Err returns the latest failure, or nil if a try has succeeded since.
func (t *Tracker) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// Persist runs session again, a second after each failure, until ctx ends.
// The session calls Record(nil) once it is working.
func (t *Tracker) Persist(ctx context.Context, session func() error) {
	for {
		if err := session(); ctx.Err() == nil {
			t.Record(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}
