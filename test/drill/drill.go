package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/check"
	"github.com/delayd/delayd/test/drill/history"
	"github.com/delayd/delayd/test/drill/workload"
)

const (
	// lastTasks come when no fault is an excuse any more, to show that the backend is waking tasks again.
	lastTasks = 1000
	// stuckAfter is how long the drain may make no progress before what is left counts as lost.
	stuckAfter = 30 * time.Second
)

type result struct {
	setup  string
	faults []history.Fault
	check.Result
}

func drill(ctx context.Context, s stage) (*result, error) {
	h, err := record(ctx, s)
	if h == nil {
		return nil, err
	}
	r := &result{s.setup, h.Faults, check.Run(h)}
	printChecks(h, r.Result)
	switch {
	case err != nil:
	case len(r.Violations) > 0:
		err = fmt.Errorf("%d of %d checks", len(r.Violations), len(check.Names()))
	case len(r.Doubts) > 0:
		err = errors.New("it proves too little")
	default:
		return r, nil
	}
	return r, errors.Join(err, h.Save(filepath.Join(s.dir, "history.jsonl")))
}

// record runs the load and the faults, heals, and drains. It may return both a history and an error.
func record(ctx context.Context, s stage) (*history.History, error) {
	h := &history.History{
		Timeout: workload.Timeout, Lease: workload.Lease, Queues: workload.Queues(s.rate), Nodes: len(s.Nodes), Start: history.Now(),
	}
	w, stop, err := s.startWorkload(ctx, task.Day)
	if err != nil {
		return nil, err
	}
	step, err := begin(ctx, s, w)
	if err != nil {
		stop()
		return nil, err
	}
	fmt.Printf("  the load began after %s\n", since(s.began))
	var watchers, injector sync.WaitGroup
	watching, stopWatching := context.WithCancel(ctx)
	watchers.Go(func() { h.PeakMemory = s.PeakMemory(watching) })
	watchers.Go(func() { h.Overloads = s.Overloads(watching) })

	loaded := make(chan struct{})
	p := &programme{Injector: s.Injector(s.seed, h.Lease), workload: w, every: s.every, wake: h.Lease + check.Promised, loaded: loaded}
	stopTrickle := w.Trickle(ctx)
	injector.Go(func() { h.Faults, err = p.play(ctx) })
	w.Run(ctx, s.tasks(), s.rate)
	close(loaded)
	injector.Wait()
	fmt.Printf("  healed after %s\n", since(s.began))
	var last sync.WaitGroup
	last.Go(stopTrickle)
	w.Run(ctx, min(lastTasks, 20*s.rate), min(s.rate, 200))
	last.Wait()
	w.EndSchedules()
	drain(ctx, s, w)
	fmt.Printf("  drained after %s\n", since(s.began))
	stopWatching()
	watchers.Wait()
	if ctx.Err() != nil {
		stop()
		return nil, ctx.Err()
	}

	for i, n := range s.Nodes {
		if _, down := n.Usage(time.Minute); down != nil {
			err = errors.Join(err, fmt.Errorf("node %d is down at the end: %w", i+1, down))
		}
	}
	stop()
	h.End, h.Overloads = history.Now(), append(h.Overloads, w.Overloads()...)
	h.Faults, h.Hung = append([]history.Fault{step}, h.Faults...), w.Hung()
	if auditErr := w.Audit(ctx, s.Tasks); auditErr != nil {
		return nil, errors.Join(err, auditErr)
	}
	h.Tasks = w.Take()
	return h, err
}

// begin starts the workers and the schedules, and steps the store's clock under them.
// The load begins as the clock is corrected, so whatever the step has left stuck makes tasks late.
func begin(ctx context.Context, s stage, w *workload.Workload) (history.Fault, error) {
	if err := errors.Join(s.StartWorkers(w.WorkerArgs()), w.Tick(ctx)); err != nil {
		return history.Fault{}, err
	}
	step, err := w.StepClock(ctx, s.SetStoreClock)
	// After the step, or the beat would catch up on the hours that never were.
	return step, errors.Join(err, w.Beat(ctx))
}

// drain waits until nothing is pending, or until that stops falling.
func drain(ctx context.Context, s stage, w *workload.Workload) {
	least, progress := s.tasks(), time.Now()
	for ; time.Since(progress) < stuckAfter && ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		switch pending, err := w.Pending(ctx, s.Tasks); {
		case err != nil: // a connection that a fault has left broken
		case pending == 0:
			return
		case pending < least:
			least, progress = pending, time.Now()
		}
	}
}
