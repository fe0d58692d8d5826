package harness

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/testenv/throwaway"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	pullRow = "pull"
	// pullSlots let the worker lease ahead, in large batches, as the tuned River's do.
	pullSlots       = 1000
	idleWorkerCount = 1000
	// untilIdle outlasts the short waits with which a worker starts.
	untilIdle = 12 * time.Second
)

func (d *delayd) putPullQueue(ctx context.Context) error {
	_, err := d.clients[0].PutQueue(ctx, &delaydv1.Queue{Name: d.queue, Pull: &delaydv1.PullTarget{}})
	return err
}

func (d *delayd) startWorker(ctx context.Context, callback string) error {
	d.worker = Worker{Row: pullRow, Store: &throwaway.Server{URL: d.running[0].GRPCAddr + "/" + d.queue}}
	return d.worker.Start(ctx, callback)
}

// pullWork takes a node's address and a queue's name, with a slash between.
func pullWork(ctx context.Context, source string, post func(context.Context, []byte) error) error {
	address, queue, _ := strings.Cut(source, "/")
	return runWorker(ctx, address, queue, pullSlots, post)
}

func runWorker(ctx context.Context, address, queue string, slots int, post func(context.Context, []byte) error) error {
	c, err := client.New(client.Config{Addresses: []string{address}})
	if err != nil {
		return err
	}
	defer c.Close()
	return c.Work(ctx, queue, func(ctx context.Context, t *delaydv1.Task) error { return post(ctx, t.Payload) }, client.WorkOptions{Concurrency: slots})
}

// idleWorkers gives each worker a connection of its own, as separate processes would have.
func idleWorkers(ctx context.Context, t *trial) error {
	d := t.system.(*delayd)
	if err := d.putPullQueue(ctx); err != nil {
		return err
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	workers, working := errgroup.WithContext(working)
	for range idleWorkerCount {
		workers.Go(func() error { return runWorker(working, d.running[0].GRPCAddr, d.queue, 1, nil) })
	}
	workers.Go(func() error {
		defer stop()
		if err := sleepUntil(working, time.Now().Add(untilIdle)); err != nil {
			return err
		}
		return idle(working, t)
	})
	return workers.Wait()
}
