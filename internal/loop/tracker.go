package loop

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"sync"
	"time"
)

// maxCauses bounds the lines that one outage puts in the log.
const maxCauses = 8

// numbers, such as a connection's port, differ between two failures of one cause.
var numbers = regexp.MustCompile(`\d+`)

// Tracker remembers whether one activity works. It logs each cause of an outage
// once, however often the failing call is tried. It is safe for concurrent use.
type Tracker struct {
	failing   func(error)
	recovered func()

	mu     sync.Mutex
	err    error
	causes []string // that this outage has logged
}

// TrackWith returns a tracker that logs through two functions.
func TrackWith(failing func(error), recovered func()) *Tracker {
	return &Tracker{failing: failing, recovered: recovered}
}

// NewTracker returns a tracker for a backend's activity, such as "reading from Redis".
func NewTracker(log *slog.Logger, activity string) *Tracker {
	log = log.With("activity", activity)
	return TrackWith(func(err error) { log.Warn("backend is failing", "error", err) }, func() { log.Info("backend has recovered") })
}

// Record takes the result of the latest try. Being stopped is no failure.
func (t *Tracker) Record(err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err != nil:
		// A server that was down may come back and refuse the password.
		cause := numbers.ReplaceAllString(err.Error(), "")
		if len(t.causes) < maxCauses && !slices.Contains(t.causes, cause) {
			t.causes = append(t.causes, cause)
			t.failing(err)
		}
	case t.err != nil:
		t.causes = nil
		t.recovered()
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
		if !Sleep(ctx, time.Second) {
			return
		}
	}
}
