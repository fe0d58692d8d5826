package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	minBackoff = 25 * time.Millisecond
	maxBackoff = time.Second
)

// retry calls try until it gives anything but ErrUnavailable, or the time is
// up. It tells try how long ago the first try began.
func retry[T any](ctx context.Context, timeout time.Duration, try func(ctx context.Context, elapsed time.Duration) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var none T
	outage := ErrUnavailable
	start, elapsed := time.Now(), time.Duration(0)
	for wait := minBackoff; ctx.Err() == nil; wait = min(2*wait, maxBackoff) {
		result, err := try(ctx, elapsed)
		switch {
		case err == nil:
			return result, nil
		case errors.Is(err, ErrUnavailable):
			outage = err
		case ctx.Err() == nil:
			return none, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait/2 + rand.N(wait/2)): // jitter
		}
		elapsed = time.Since(start)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return none, ctx.Err()
	}
	return none, fmt.Errorf("%w (gave up: %w)", outage, ctx.Err())
}
