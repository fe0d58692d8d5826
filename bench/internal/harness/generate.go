package harness

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	batchSize    = 500
	batchCallers = 4
	warmUp       = 400 * time.Millisecond
)

// repeat has callers make one call after another, while more says so, and
// returns the tasks handled. A call that returns 0 ends its caller.
func repeat(ctx context.Context, callers int, more func() bool, call func(context.Context) (int, error)) (int, error) {
	var total atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range callers {
		group.Go(func() error {
			for more() {
				n, err := call(ctx)
				if err != nil || n == 0 {
					return err
				}
				total.Add(int64(n))
			}
			return nil
		})
	}
	err := group.Wait()
	return int(total.Load()), err
}

// until is true up to a time, or for ever with the zero time.
func until(end time.Time) func() bool {
	return func() bool { return end.IsZero() || time.Now().Before(end) }
}

func lasting(d time.Duration) func() bool { return until(time.Now().Add(d)) }

// single returns a call that schedules one far-off task.
func (t *trial) single(schedule func(context.Context, Task) error) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) { return 1, schedule(ctx, t.farOff()) }
}

// load schedules count tasks in batches, or as many as it can begin by a deadline.
func (t *trial) load(ctx context.Context, count int, deadline time.Time, next func() Task) (int, error) {
	var taken atomic.Int64
	return repeat(ctx, batchCallers, until(deadline), func(ctx context.Context) (int, error) {
		left := count - int(taken.Add(batchSize)-batchSize)
		if left <= 0 {
			return 0, nil
		}
		batch := make([]Task, min(batchSize, left))
		for i := range batch {
			batch[i] = next()
		}
		if t.alsoStore != nil {
			if err := t.alsoStore(ctx, batch); err != nil {
				return 0, err
			}
		}
		return len(batch), t.system.ScheduleBatch(ctx, batch)
	})
}

// preload schedules count tasks, each due offset() after a start that leaves
// time to store them all, and returns just before that start. A system that
// takes longer than a trial load predicted gets fewer tasks.
func (t *trial) preload(ctx context.Context, count int, offset func() time.Duration) (start time.Time, loaded int, err error) {
	began := time.Now()
	sample, err := t.load(ctx, min(count, 2*batchCallers*batchSize), began.Add(warmUp), t.farOff)
	if err != nil {
		return start, 0, err
	}
	perTask := time.Since(began) / time.Duration(max(sample, 1))
	deadline := time.Now().Add(perTask*time.Duration(count)*5/4 + 100*time.Millisecond)
	lastBatches := perTask * time.Duration(min(count, batchCallers*batchSize))
	// A whole second, for the systems that know no other.
	start = deadline.Add(lastBatches + t.row.Notice + 1300*time.Millisecond).Truncate(time.Second)
	deadline = start.Add(-lastBatches - t.row.Notice - 300*time.Millisecond)
	if loaded, err = t.load(ctx, count, deadline, func() Task { return t.owed(start.Add(offset())) }); err != nil {
		return start, 0, err
	}
	if a, ok := t.system.(analyzer); ok {
		if err := a.Analyze(ctx); err != nil {
			return start, 0, err
		}
	}
	if time.Now().After(start) {
		return start, 0, errors.New("the tasks fell due before they were all stored; is the machine busy?")
	}
	return start, loaded, sleepUntil(ctx, start.Add(-100*time.Millisecond))
}

func atOnce() time.Duration { return 0 }
