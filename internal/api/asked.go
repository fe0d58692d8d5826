package api

import (
	"context"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/loop"
)

const (
	recordAskedEvery = 5 * time.Second
	// mostAsked bounds the names that callers can make a node remember.
	mostAsked = 10_000
)

// askedQueues is the queues that workers have asked for tasks since the store was last told.
type askedQueues struct {
	mu    sync.Mutex
	names map[string]bool
}

func (a *askedQueues) add(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.names == nil {
		a.names = map[string]bool{}
	}
	if len(a.names) < mostAsked {
		a.names[name] = true
	}
}

func (a *askedQueues) take() (names map[string]bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	names, a.names = a.names, nil
	return names
}

// RecordWorkers tells the store, until ctx ends, which queues workers are asking for, so that no lease waits for that write.
func (s *Service) RecordWorkers(ctx context.Context) {
	for loop.Sleep(ctx, recordAskedEvery) {
		for name := range s.asked.take() {
			if s.Store.RecordWorkerAsked(ctx, name) != nil {
				break // the store reports its own outage, and the workers will ask again
			}
		}
	}
}
