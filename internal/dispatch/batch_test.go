package dispatch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/dispatch/flow"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

// takeBatches has the receiver accept every task, unless the batch holds one whose id has a word in it. It then fails the batch.
func (s *sim) takeBatches(word string, failure task.Report, after time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answerBatch = func(attempts []task.Attempt) (task.BatchReport, time.Duration) {
		reply := task.BatchReport{Named: map[string]task.Report{}}
		for _, a := range attempts {
			if strings.Contains(a.Task.ID, word) {
				return task.BatchReport{Rest: failure}, after
			}
			reply.Named[a.Task.Key] = accepted
		}
		return reply, 5 * time.Millisecond
	}
}

func (s *sim) batchSizes() (sizes []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, batch := range s.batches {
		sizes = append(sizes, len(batch))
	}
	slices.Sort(sizes)
	return sizes
}

func TestABatchCarriesWhatIsDueAndWaitsForNothing(t *testing.T) {
	simulate(t, queue.Settings{MaxBatch: 100}, func(s *sim) {
		s.takeBatches("bad", broken, 0)
		s.schedule("wave", 250, every(0, 0))
		time.Sleep(time.Second)
		s.start(1)
		s.schedule("lone", 1, every(time.Second, 0))
		time.Sleep(2 * time.Second)
		assert.Equal(s, []int{1, 50, 100, 100}, s.batchSizes())
		s.requireOnTime("lone", 1, 0)
	})
}

func TestABatchCarriesAboutAMebibyte(t *testing.T) {
	simulate(t, queue.Settings{MaxBatch: 100}, func(s *sim) {
		s.takeBatches("bad", broken, 0)
		specs := make([]task.Spec, 10)
		for i := range specs {
			specs[i] = task.Spec{ID: fmt.Sprint(i), Payload: make([]byte, 200<<10)}
		}
		s.scheduleSpecs(specs)
		s.start(1)
		time.Sleep(time.Second)
		assert.Equal(s, 5, slices.Max(s.batchSizes()))
		assert.Equal(s, 10, s.count(task.Succeeded))
	})
}

func TestATaskThatFailsItsBatchIsSoonAloneAndAlonePays(t *testing.T) {
	for name, failure := range map[string]task.Report{"500": broken, "503": unavailable, "never": {Result: task.Refused, Error: "HTTP 410"}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, queue.Settings{MaxBatch: 200, Retry: fewRetries}, func(s *sim) {
				s.takeBatches("bad", failure, 5*time.Millisecond)
				s.schedule("t", 199, every(0, 0))
				s.schedule("t00100bad", 1, every(0, 0))
				s.start(1)
				s.awaitSucceeded(199, 4*time.Second)
				s.schedule("later", 20, every(0, 250*time.Millisecond))
				time.Sleep(10 * time.Second)
				s.requireOnTime("later", 20, 5*time.Millisecond)
				assert.Equal(s, 1, s.count(task.Dead))
				assert.Equal(s, map[bool]int{true: 3}[failure.Result == task.Failed], s.retriesSpent())
			})
		})
	}
}

func TestAnOutageIsHeldForBatches(t *testing.T) {
	long(t)
	for _, failure := range []task.Report{refused, unavailable} {
		simulate(t, queue.Settings{MaxBatch: 50, Retry: fewRetries}, func(s *sim) {
			s.takeBatches("t", failure, time.Millisecond)
			s.schedule("t", 3000, every(0, 0))
			s.start(1)
			time.Sleep(time.Minute)
			before := len(s.batchSizes())
			assert.Less(s, before, map[bool]int{false: 3000}[failure.Unreachable]+64+2*60)
			s.takeBatches("none", failure, 0)
			s.awaitSucceeded(3000, 5*time.Second)
			assert.Less(s, len(s.batchSizes())-before, 3000/5, "the backlog goes in batches")
			assert.Less(s, s.retriesSpent(), flow.RunToOpen)
		})
	}
}

func TestGoodTasksGetOutOfBatchesOfBadOnes(t *testing.T) {
	long(t)
	simulate(t, queue.Settings{MaxBatch: 200}, func(s *sim) {
		s.takeBatches("bad", unavailable, time.Millisecond)
		s.schedule("bad", 1500, every(0, time.Millisecond/10))
		s.schedule("good", 2, every(50*time.Millisecond, 90*time.Millisecond))
		time.Sleep(time.Second)
		s.start(1)
		s.awaitSucceeded(2, 8*time.Second)
	})
}

func TestMaxRateCountsTheTasksOfABatch(t *testing.T) {
	simulate(t, queue.Settings{MaxBatch: 100, MaxRate: 50}, func(s *sim) {
		s.takeBatches("bad", broken, 0)
		s.schedule("t", 300, every(0, 0))
		s.start(2)
		time.Sleep(4 * time.Second)
		assert.InDelta(s, 195, len(s.requests("")), 6)
		assert.Equal(s, 10, slices.Max(s.batchSizes()))
	})
}

func TestABatchOfAnExactQueueLeavesAtItsInstant(t *testing.T) {
	simulate(t, queue.Settings{MaxBatch: 100, Exact: true}, func(s *sim) {
		s.takeBatches("bad", broken, 0)
		s.startOn(0, slowCommits{s.store})
		time.Sleep(time.Second)
		s.schedule("t", 60, func(i int) time.Duration { return time.Second + time.Duration(i/5)*3*time.Millisecond })
		time.Sleep(2 * time.Second)
		s.requireOnTime("t", 60, 0)
		assert.Less(s, len(s.batchSizes()), 20)
	})
}

func TestAGroupThatHangsItsBatchesHoldsHalfOfTheSlots(t *testing.T) {
	long(t)
	simulate(t, queue.Settings{MaxBatch: 20, MaxConcurrency: 8, Fair: true}, func(s *sim) {
		s.takeBatches("hung", unavailable, time.Hour)
		s.start(1)
		s.schedule("hung:", 500, every(0, 0))
		s.schedule("other:", 100, every(time.Second, time.Second))
		time.Sleep(2 * time.Minute)
		require.Equal(s, 100, s.count(task.Succeeded))
		for _, r := range s.requests("other") {
			require.Less(s, r.late, 5*time.Second, r.id)
		}
	})
}
