// Command peers is the benchmark with asynq, River, beanstalkd and a cron
// scanner added. It is a module of its own, so that delayd depends on none of them.
package main

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/bench/internal/harness"
)

func main() { harness.Main(slices.Concat(asynqRows(), riverRows(), beanstalkdRows(), cronRows())) }

// post sends one callback, with at most 64 in flight.
type post = func(ctx context.Context, payload []byte) error

// oneByOne is ScheduleBatch for a system that has no batches.
func oneByOne(ctx context.Context, system harness.System, tasks []harness.Task) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(harness.Callers / 4) // the generator sends four batches at once
	for _, t := range tasks {
		group.Go(func() error { return system.Schedule(ctx, t) })
	}
	return group.Wait()
}
