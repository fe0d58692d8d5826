package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
)

func (s *sim) change(id string, apply func(*task.Task, task.Cause) (bool, error)) *task.Task {
	results, err := s.store.Change(s.Context(), "q", []store.Change{{ID: id, Apply: apply}})
	require.NoError(s, err)
	require.NoError(s, results[0].Err)
	return results[0].After
}

func (s *sim) cancel(id string) task.Outcome {
	return s.change(id, func(t *task.Task, by task.Cause) (bool, error) { return t.Cancel(by), nil }).Outcome()
}

func TestMaxRateIsAFloorAndACeiling(t *testing.T) {
	for _, rate := range []float64{0.1, 2, 30, 200} {
		t.Run(fmt.Sprint(rate), func(t *testing.T) {
			simulateSeeds(t, queue.Settings{MaxRate: rate}, func(s *sim) {
				s.start(1 + s.random.IntN(3))
				tasks := int(20 + 3*rate)
				gap := time.Duration(float64(time.Second) / rate)
				s.schedule("t", tasks, every(time.Second, 0))
				time.Sleep(time.Duration(tasks)*gap*105/100 + 1500*time.Millisecond)
				got := s.requests("")
				require.Len(s, got, tasks)
				for i := range got[1:] {
					require.GreaterOrEqual(s, got[i+1].at.Sub(got[i].at), gap-2*time.Millisecond)
				}
			})
		})
	}
}

func TestNoTurnIsSpentOnATaskThatIsGone(t *testing.T) {
	simulateSeeds(t, queue.Settings{MaxRate: 0.1}, func(s *sim) {
		s.start(3)
		s.schedule("t", 10, every(time.Second, 11*time.Second))
		// The hints come again to every node, as they do from a wheel.
		for i := range 10 * 6 {
			s.broker.Arm([]task.Hint{{Queue: s.queue.Num, ID: fmt.Sprintf("t%05d", i/6), At: s.store.Now().Add(every(time.Second, 11*time.Second)(i/6)) + task.Millis(i%6)}})
		}
		time.Sleep(2 * time.Minute)
		s.requireOnTime("t", 10, 100*time.Millisecond)
	})
}

func TestOnlyWhatCanStartSoonIsClaimedAhead(t *testing.T) {
	simulate(t, queue.Settings{MaxConcurrency: 4, Timeout: time.Minute}, func(s *sim) {
		s.start(1)
		s.answerAll(accepted, 10*time.Millisecond)
		s.schedule("t", 1500, every(0, 0))
		time.Sleep(2 * time.Second)
		assert.InDelta(s, 800, len(s.requests("")), 20, "the workers never wait for a claim")
		assert.Less(s, s.count(task.Running), 120)

		s.answerAll(accepted, 30*time.Second)
		time.Sleep(startWithin + time.Second)
		assert.Equal(s, 4, s.count(task.Running), "what could not start is handed back")
		assert.Zero(s, s.retriesSpent())
		assert.Greater(s, s.count(task.Scheduled), 500, "the rest were never claimed")
	})
}

func TestPayloadsInFlightAreBounded(t *testing.T) {
	long(t)
	simulate(t, queue.Settings{MaxConcurrency: 1000}, func(s *sim) {
		s.answerAll(accepted, 5*time.Second)
		s.start(1)
		s.schedule("small", 1, every(0, 0))
		specs := make([]task.Spec, 300)
		for i := range specs {
			specs[i] = task.Spec{ID: fmt.Sprint("large", i), When: task.When{Delay: time.Second}, Payload: make([]byte, task.MaxPayload)}
		}
		s.scheduleSpecs(specs)
		time.Sleep(3 * time.Second)
		assert.InDelta(s, nodePayloadLimit/task.MaxPayload, len(s.requests("large")), safeClaim)
		time.Sleep(10 * time.Second)
		assert.Equal(s, 301, s.count(task.Succeeded))
	})
}

func TestAStoppingNodeRecordsWhatItSentAndHandsBackTheRest(t *testing.T) {
	simulateSeeds(t, queue.Settings{MaxConcurrency: 8}, func(s *sim) {
		stop := s.start(1)[0]
		s.answerAll(accepted, 50*time.Millisecond)
		s.schedule("t", 300, every(0, 0))
		time.Sleep(time.Duration(300+s.random.IntN(1000)) * time.Millisecond)
		stop()
		assert.Zero(s, s.count(task.Running))
		assert.Equal(s, len(s.requests("")), s.count(task.Succeeded))

		s.start(1)
		time.Sleep(5 * time.Second)
		s.requireOnTime("t", 300, 5*time.Second)
	})
}

// staleQueues shows a node its queue as it is here, whatever the store says.
type staleQueues struct {
	Store
	queue *queue.Queue
}

func (s staleQueues) Roster(context.Context) ([]catalog.Entry, error) {
	return []catalog.Entry{{Queue: s.queue}}, nil
}

func TestAPauseBindsANodeThatHasNotHeardOfIt(t *testing.T) {
	simulate(t, queue.Settings{}, func(s *sim) {
		s.startOn(0, staleQueues{s.store, s.queue})
		_, err := s.store.SetPaused(s.Context(), "q", true)
		require.NoError(s, err)
		s.schedule("t", 1, every(0, 0))
		time.Sleep(500 * time.Millisecond)
		assert.Equal(s, task.Prevented, s.cancel("t00000"))
	})
}

func TestAQueueThatANodeDoesNotUnderstandIsLeftToTheOthers(t *testing.T) {
	simulate(t, queue.Settings{}, func(s *sim) {
		s.startOn(0, staleQueues{s.store, &queue.Queue{Num: s.queue.Num, Name: "q", Unsupported: "it has a new kind of target"}})
		s.startOn(1, s.store)
		s.schedule("t", 20, every(time.Second, 100*time.Millisecond))
		time.Sleep(5 * time.Second)
		s.requireOnTime("t", 20, 500*time.Millisecond)
		for _, r := range s.requests("") {
			assert.Equal(s, 1, r.node)
		}
	})
}

// unpurged is a store whose index takes 20 s to cross at one time.
type unpurged struct {
	Store
	at        task.Millis
	crossings *atomic.Int64
}

func (u unpurged) cross(ctx context.Context, from, until task.Millis) {
	if from <= u.at && u.at <= until {
		u.crossings.Add(1)
		loop.Sleep(ctx, 20*time.Second)
	}
}

func (u unpurged) Heads(ctx context.Context, q task.QueueNum, from, until task.Millis) (store.Heads, error) {
	u.cross(ctx, from, until)
	return u.Store.Heads(ctx, q, from, until)
}

func (u unpurged) ReadDue(ctx context.Context, r store.DueRead) ([]store.Due, error) {
	u.cross(ctx, r.After.At, r.Until)
	return u.Store.ReadDue(ctx, r)
}

func (u unpurged) Unfinished(ctx context.Context, q task.QueueNum, after task.Cursor, until task.Millis, n int) ([]store.Due, error) {
	u.cross(ctx, after.At, until)
	return u.Store.Unfinished(ctx, q, after, until, n)
}

func TestUnpurgedEntriesDelayOnlyTheTasksAmongThem(t *testing.T) {
	long(t)
	simulate(t, queue.Settings{}, func(s *sim) {
		s.broker.loss = 1
		s.schedule("old", 700, every(0, time.Millisecond))
		slow := unpurged{s.store, s.store.Now().Add(300 * time.Millisecond), new(atomic.Int64)}
		time.Sleep(90 * time.Second)
		s.startOn(0, slow)
		s.schedule("new", 100, every(0, 3*time.Second))
		time.Sleep(2 * time.Minute)
		for _, paused := range []bool{true, false} {
			_, err := s.store.SetPaused(s.Context(), "q", paused)
			require.NoError(s, err)
			time.Sleep(time.Second)
		}
		time.Sleep(4 * time.Minute)
		s.requireOnTime("new", 100, 5*time.Second)
		s.requireOnTime("old", 700, 3*time.Minute)
		assert.Less(s, slow.crossings.Load(), int64(15))
	})
}

func TestATaskThatLandsBelowTheMarkIsFound(t *testing.T) {
	simulate(t, queue.Settings{}, func(s *sim) {
		s.schedule("t", 1, every(time.Hour, 0))
		s.start(1)
		began := s.store.Now()
		time.Sleep(5 * time.Minute)
		// As a write that took minutes to commit.
		s.change("t00000", func(t *task.Task, _ task.Cause) (bool, error) {
			return true, t.Reschedule(began, task.Cause{At: began})
		})
		time.Sleep(deepSweepEvery + 5*time.Second)
		assert.Equal(s, 1, s.count(task.Succeeded))
	})
}

// dying is a store as a node sees it that is killed, and so records nothing.
type dying struct{ Store }

func (dying) Record(context.Context, []store.Change) ([]store.Changed, error) {
	return nil, nil
}

// flaky is a store whose first Record fails after a time, having committed or not.
type flaky struct {
	Store
	after   time.Duration
	commits bool
	failed  *atomic.Bool
}

func (f flaky) Record(ctx context.Context, ends []store.Change) (results []store.Changed, err error) {
	if f.failed.Swap(true) {
		return f.Store.Record(ctx, ends)
	}
	if f.commits {
		_, err = f.Store.Record(ctx, ends)
	}
	time.Sleep(f.after)
	return nil, cmp.Or(err, context.DeadlineExceeded)
}

func TestAResultWhoseReplyWasLostStillArmsItsRetry(t *testing.T) {
	simulate(t, queue.Settings{}, func(s *sim) {
		s.startOn(0, flaky{s.store, 0, true, new(atomic.Bool)})
		s.answerAll(broken, 0)
		s.schedule("t", 1, every(time.Second, 0))
		time.Sleep(10 * time.Second)
		assert.Less(s, s.requests("")[1].late, 100*time.Millisecond)
	})
}

func TestAStopOutlastsOneRecordThatHangs(t *testing.T) {
	simulate(t, queue.Settings{}, func(s *sim) {
		stop := s.startOn(0, flaky{s.store, s.store.Main.Timeout, false, new(atomic.Bool)})
		s.schedule("t", 1, every(time.Second, 0))
		time.Sleep(1100 * time.Millisecond)
		stop()
		assert.Equal(s, 1, s.count(task.Succeeded))
	})
}

func TestTheAttemptsOfADeadNodeAreMadeAgain(t *testing.T) {
	simulate(t, queue.Settings{}, func(s *sim) {
		stop := s.startOn(0, dying{s.store})
		s.schedule("t", 1200, every(0, 0))
		time.Sleep(time.Second)
		stop()
		require.Equal(s, 1200, s.count(task.Running))
		s.start(1)
		time.Sleep(s.queue.Lease() - 2*time.Second)
		require.Len(s, s.requests(""), 1200, "a lease is respected")
		time.Sleep(5 * time.Second)
		assert.Equal(s, 1200, s.count(task.Succeeded))
	})
}

// A random day's work: lost hints, restarts, cancels, and tasks that fail once or for ever.
func TestPromisesHoldThroughRandomHours(t *testing.T) {
	simulateSeeds(t, queue.Settings{Retry: fewRetries}, func(s *sim) {
		s.broker.loss = 0.2
		failed := map[string]bool{}
		s.answerWith(func(r call) (task.Report, time.Duration) {
			if strings.HasPrefix(r.id, "bad") || strings.HasPrefix(r.id, "flaky") && !failed[r.id] {
				failed[r.id] = true
				return unavailable, 20 * time.Millisecond
			}
			return accepted, 20 * time.Millisecond
		})
		stops := s.start(2)
		soon := func(int) time.Duration { return time.Duration(s.random.IntN(60_000)) * time.Millisecond }
		total := map[string]int{}
		for round := range *minutes / 5 {
			for _, kind := range []string{"good", "flaky", "bad"} {
				n := s.random.IntN(4)
				s.schedule(fmt.Sprint(kind, round, "-"), n, soon)
				total[kind] += n
			}
			s.schedule(fmt.Sprint("paid", round, "-"), 1, soon)
			time.Sleep(soon(0))
			node := s.random.IntN(2)
			stops[node]()
			stops[node] = s.startOn(node, s.store)
			paid := fmt.Sprint("paid", round, "-00000")
			outcome := s.cancel(paid)
			time.Sleep(270 * time.Second)
			require.Equal(s, outcome == task.Prevented, len(s.requests(paid)) == 0, paid)
		}
		s.requireOnTime("good", total["good"], 5*time.Second)
		s.requireOnTime("flaky", 2*total["flaky"], 5*time.Second)
		s.requireOnTime("bad", 3*total["bad"], 5*time.Second)
		assert.Equal(s, total["bad"], s.count(task.Dead))
	})
}
