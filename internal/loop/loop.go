// Package loop has what every background loop needs: a pause that a stop cuts short, and a log that does not repeat itself.
package loop

import (
	"context"
	"log/slog"
	"time"
)

// Sleep waits, unless ctx ends first, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Every calls do at once, and then with a pause after each call, until ctx ends.
func Every(ctx context.Context, pause time.Duration, do func()) {
	for ctx.Err() == nil {
		do()
		Sleep(ctx, pause)
	}
}

// Warn logs a failure, unless ctx has ended or the store is down. The store logs its own outages, once.
func Warn(ctx context.Context, log *slog.Logger, store interface{ Err() error }, message string, err error) {
	if err != nil && ctx.Err() == nil && store.Err() == nil {
		log.Warn(message, "error", err)
	}
}
