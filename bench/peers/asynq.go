package main

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/hibiken/asynq"

	"github.com/delayd/delayd/bench/internal/harness"
	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// asynqSettings are 0 where asynq's default holds.
type asynqSettings struct {
	servers, concurrency, pool int
	poll                       time.Duration
}

func asynqRows() []harness.Row {
	const about = "asynq on Redis with appendfsync always; unique task ids; "
	return []harness.Row{
		asynqSettings{servers: 1, concurrency: harness.Callers}.row(harness.Row{
			Name: "asynq", About: about + "concurrency 64, otherwise defaults", MaxBurst: 10_000}),
		// A server takes one task at a time, and waits for the disk each time. Many share that wait.
		asynqSettings{servers: 32, concurrency: 4, pool: 128, poll: 20 * time.Millisecond}.row(harness.Row{
			Name: "asynq-tuned", About: about + "32 servers in one process, polls every 20 ms, 128 connections", MaxBurst: 50_000, Tuned: true}),
	}
}

func (s asynqSettings) row(row harness.Row) harness.Row {
	row.NoBatches, row.Work = true, s.work
	row.Open = func([]string) (harness.System, error) {
		redis, err := harness.StartServer(throwaway.Redis, "--appendonly", "yes", "--appendfsync", "always", "--save", "")
		if err != nil {
			return nil, err
		}
		redis.URL = redis.Addr
		options := asynq.RedisClientOpt{Addr: redis.Addr, PoolSize: s.pool}
		return &asynqSystem{harness.Worker{Row: row.Name, Store: redis}, options, asynq.NewClient(options), asynq.NewInspector(options)}, nil
	}
	return row
}

func (s asynqSettings) work(ctx context.Context, addr string, post post) error {
	handler := asynq.HandlerFunc(func(ctx context.Context, t *asynq.Task) error { return post(ctx, t.Payload()) })
	var stopped sync.WaitGroup
	for i := range s.servers {
		config := asynq.Config{Concurrency: s.concurrency, LogLevel: asynq.WarnLevel}
		// Each server polls less often, so that together they are prompt and not busy.
		config.TaskCheckInterval = s.poll * time.Duration(1+i/4)
		if i == 0 {
			config.DelayedTaskCheckInterval = s.poll
		}
		server := asynq.NewServer(asynq.RedisClientOpt{Addr: addr, PoolSize: s.pool}, config)
		if err := server.Start(handler); err != nil {
			return err
		}
		stopped.Go(func() {
			<-ctx.Done()
			server.Shutdown()
		})
	}
	stopped.Wait()
	return nil
}

type asynqSystem struct {
	harness.Worker
	options   asynq.RedisClientOpt
	client    *asynq.Client
	inspector *asynq.Inspector
}

func (a *asynqSystem) Schedule(ctx context.Context, t harness.Task) error {
	_, err := a.client.EnqueueContext(ctx, asynq.NewTask("timeout", t.Payload), asynq.TaskID(t.ID), asynq.ProcessAt(t.Due))
	return err
}

func (a *asynqSystem) ScheduleBatch(ctx context.Context, tasks []harness.Task) error {
	return oneByOne(ctx, a, tasks)
}

func (a *asynqSystem) Cancel(_ context.Context, t harness.Task) (bool, error) {
	err := a.inspector.DeleteTask("default", t.ID)
	// asynq has no error value for a task that is running.
	if errors.Is(err, asynq.ErrTaskNotFound) || err != nil && strings.Contains(err.Error(), "active state") {
		return false, nil
	}
	return err == nil, err
}

func (a *asynqSystem) Reset(ctx context.Context) error {
	if err := harness.FlushRedis(ctx, a.Store.Addr); err != nil {
		return err
	}
	// A client registers a queue only once, and the flush has removed it.
	a.client.Close()
	a.client = asynq.NewClient(a.options)
	return nil
}

func (a *asynqSystem) Close() {
	a.Kill()
	a.client.Close()
	a.inspector.Close()
	a.Store.Close()
}
