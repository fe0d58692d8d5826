package dispatch

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

var pull = &queue.PullTarget{}

func (s *sim) lease(node, most int, wait time.Duration) []*task.Task {
	tasks, err := s.nodes[node].Lease(s.Context(), "q", most, wait)
	assert.NoError(s, err)
	return tasks
}

func TestNothingIsClaimedUntilAWorkerAsks(t *testing.T) {
	simulate(t, queue.Settings{Pull: pull}, func(s *sim) {
		s.start(2)
		s.schedule("t", 4, every(0, 0))
		time.Sleep(time.Minute)
		assert.Equal(s, task.Prevented, s.cancel("t00000"))
		assert.Len(s, s.lease(0, 2, 0), 2)
		assert.Len(s, s.lease(1, 2, 0), 1)
		began := time.Now()
		assert.Empty(s, s.lease(1, 2, 0))
		assert.Less(s, time.Since(began), 50*time.Millisecond)
	})
}

func TestAWaitingWorkerIsWokenWhicheverNodeHasTheHint(t *testing.T) {
	simulateSeeds(t, queue.Settings{Pull: pull, Timeout: 30 * time.Minute}, func(s *sim) {
		s.start(3)
		s.schedule("t", 20, every(time.Second, 1300*time.Millisecond))
		for range 20 {
			tasks := s.lease(0, 10, 30*time.Second)
			require.Len(s, tasks, 1)
			assert.Less(s, time.Since(tasks[0].DueAt.Time()), 200*time.Millisecond)
		}
	})
}

// counted counts the statements with which a courier looks for tasks.
type counted struct {
	Store
	reads *atomic.Int64
}

func (c counted) ReadDue(ctx context.Context, r store.DueRead) ([]store.Due, error) {
	c.reads.Add(1)
	return c.Store.ReadDue(ctx, r)
}

func TestWaitingWorkersCostTheStoreNothingAndAStopEndsTheirWait(t *testing.T) {
	simulate(t, queue.Settings{Pull: pull}, func(s *sim) {
		reads := new(atomic.Int64)
		stop := s.startOn(0, counted{s.store, reads})
		time.Sleep(time.Second)
		var workers sync.WaitGroup
		for range 1000 {
			workers.Go(func() {
				for range 3 {
					assert.Empty(s, s.lease(0, 1, 30*time.Second))
				}
			})
		}
		time.Sleep(time.Second)
		before := reads.Load()
		time.Sleep(70 * time.Second)
		assert.Equal(s, before, reads.Load())
		began := time.Now()
		stop()
		workers.Wait()
		assert.Less(s, time.Since(began), time.Second)
	})
}

func TestAWorkerThatHangsUpTakesNoTask(t *testing.T) {
	simulate(t, queue.Settings{Pull: pull}, func(s *sim) {
		s.start(1)
		s.schedule("t", 1, every(2*time.Second, 0))
		ctx, hangUp := context.WithTimeout(s.Context(), time.Second)
		defer hangUp()
		_, err := s.nodes[0].Lease(ctx, "q", 1, 30*time.Second)
		require.Error(s, err)
		time.Sleep(10 * time.Second)
		assert.Equal(s, task.Prevented, s.cancel("t00000"))
	})
}

func TestATaskThatCrashesItsWorkersDies(t *testing.T) {
	simulate(t, queue.Settings{Pull: pull, Retry: fewRetries}, func(s *sim) {
		s.start(1)
		s.schedule("t", 1, every(0, 0))
		for range 3 {
			require.Len(s, s.lease(0, 1, 15*time.Second), 1)
		}
		assert.Empty(s, s.lease(0, 1, 30*time.Second))
		assert.Equal(s, 1, s.count(task.Dead))
	})
}

func TestWorkersGetNoMoreThanMaxRate(t *testing.T) {
	simulate(t, queue.Settings{Pull: pull, MaxRate: 50, Timeout: time.Minute}, func(s *sim) {
		s.start(2)
		s.schedule("t", 600, every(0, 0))
		leased := 0
		for began := time.Now(); time.Since(began) < 10*time.Second; {
			leased += len(s.lease(s.random.IntN(2), 100, time.Second))
		}
		assert.InDelta(s, 500, leased, 25)
	})
}

func TestALeaseRunsOutBehindAnyBacklog(t *testing.T) {
	long(t)
	retry := task.Retry{MinBackoff: time.Second, MaxBackoff: time.Second}
	for name, attempt := range map[string]int{"a first attempt": 1, "a retry": 2} {
		t.Run(name, func(t *testing.T) {
			simulate(t, queue.Settings{Pull: pull, Retry: retry}, func(s *sim) {
				s.schedule("backlog", 1600, every(0, 0))
				time.Sleep(time.Second)
				s.schedule("leased", 1, every(0, 0))
				for n := range attempt {
					time.Sleep(2 * time.Second)
					claimed, err := s.store.Claim(s.Context(), s.queue.Num, []string{"leased00000"}, store.Terms{Lease: 10 * time.Second})
					require.NoError(s, err)
					if n+1 < attempt {
						s.change("leased00000", func(t *task.Task, by task.Cause) (bool, error) {
							return t.Ack(claimed.Won[0].Receipt(), broken, s.queue.Retry, by.At)
						})
					}
				}
				_, err := s.store.SetPaused(s.Context(), "q", true)
				require.NoError(s, err)
				s.start(1)
				require.Equal(s, 1, s.count(task.Running))
				time.Sleep(15 * time.Second)
				assert.Zero(s, s.count(task.Running))
			})
		})
	}
}
