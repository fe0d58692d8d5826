package dispatch

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/dispatch/flow"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/task"
)

var fewRetries = task.Retry{MaxAttempts: 3, MinBackoff: time.Second}

// failBad has the receiver turn away the tasks whose ids start with "bad", after a time.
func (s *sim) failBad(after time.Duration) {
	s.answerWith(func(r call) (task.Report, time.Duration) {
		if strings.HasPrefix(r.id, "bad") {
			return unavailable, after
		}
		return accepted, 5 * time.Millisecond
	})
}

func TestBadTasksDelayNoGoodOneAndDie(t *testing.T) {
	long(t)
	const second = time.Second
	for name, c := range map[string]struct {
		bad, good func(int) time.Duration // nil for random times
		goodTasks int
	}{
		"bad ones first":         {every(second, 0), every(second+1, 0), 200},
		"good ones a while on":   {every(second, 0), every(20*second, 0), 200},
		"good ones first":        {every(second+1, 0), every(second, 0), 200},
		"one good in the middle": {every(second, time.Millisecond/10), every(second+10*time.Millisecond, 0), 1},
		"at random":              {nil, nil, 200},
	} {
		for kind, failsAfter := range map[string]time.Duration{"refusing": 5 * time.Millisecond, "hanging": time.Hour} {
			t.Run(name+", "+kind, func(t *testing.T) {
				simulateSeeds(t, queue.Settings{Retry: fewRetries, MaxConcurrency: 500}, func(s *sim) {
					bad, good := c.bad, c.good
					if bad == nil {
						bad = func(int) time.Duration { return time.Duration(s.random.IntN(30)) * second }
						good = bad
					}
					s.failBad(failsAfter)
					s.start(1 + s.random.IntN(3))
					s.schedule("bad", 200, bad)
					s.schedule("good", c.goodTasks, good)
					s.schedule("trickle", 90, every(30*second, second))
					time.Sleep(130 * second)
					s.requireOnTime("good", c.goodTasks, 5*second)
					s.requireOnTime("trickle", 90, 5*second)
					assert.Equal(s, 200, s.count(task.Dead))
				})
			})
		}
	}
}

func TestGoodTasksThatWereClaimedAheadOfAHoldAreFound(t *testing.T) {
	simulateSeeds(t, queue.Settings{}, func(s *sim) {
		s.failBad(5 * time.Millisecond)
		s.schedule("first", 300, every(0, 0))
		s.schedule("bad", 200, every(time.Millisecond, 0))
		s.schedule("good", 5, every(2*time.Millisecond, 0))
		time.Sleep(10 * time.Millisecond)
		s.start(1)
		time.Sleep(5 * time.Second)
		s.requireOnTime("good", 5, 5*time.Second)
	})
}

func TestAnOutageIsHeldThoughEveryTaskHasFailedBefore(t *testing.T) {
	long(t)
	simulate(t, queue.Settings{Retry: task.Retry{MaxAttempts: 15, MinBackoff: 10 * time.Second, MaxBackoff: 10 * time.Second}}, func(s *sim) {
		s.failBad(5 * time.Millisecond)
		s.start(1)
		s.schedule("bad", 100, every(0, 10*time.Millisecond))
		s.schedule("good", 100, every(5*time.Millisecond, 10*time.Millisecond))
		time.Sleep(5 * time.Minute)
		assert.Zero(s, s.count(task.Dead))
		assert.Equal(s, []bool{true}, s.alerts())
	})
}

func TestAnOutageAmongSlowAnswersCostsEachNodeOneRunOfRetries(t *testing.T) {
	simulateSeeds(t, queue.Settings{Retry: task.Retry{MinBackoff: time.Second}}, func(s *sim) {
		down := time.Now().Add(3 * time.Second)
		s.answerWith(func(r call) (task.Report, time.Duration) {
			if r.at.After(down) {
				return unavailable, time.Millisecond
			}
			return accepted, time.Second
		})
		s.start(3)
		s.schedule("t", 250, every(0, 33*time.Millisecond))
		s.schedule("burst", 200, every(3100*time.Millisecond, 0)) // the holds begin before the last slow answers
		time.Sleep(10 * time.Second)
		assert.LessOrEqual(s, s.retriesSpent(), 3*25)
	})
}

func TestANewTaskWaitsBehindNoBacklogOfRetries(t *testing.T) {
	long(t)
	retry := task.Retry{MinBackoff: time.Millisecond, MaxBackoff: time.Millisecond}
	simulate(t, queue.Settings{Retry: retry, MaxConcurrency: 20, DisableHold: true}, func(s *sim) {
		s.failBad(time.Second) // a round of the bad ones takes 20 s
		s.start(1)
		s.schedule("bad", 400, every(0, 0))
		s.schedule("good", 10, every(45*time.Second, time.Second))
		time.Sleep(time.Minute)
		s.requireOnTime("good", 10, 5*time.Second)
	})
}

func TestALoneTaskStopsPayingForAReceiverThatRefusesConnections(t *testing.T) {
	simulate(t, queue.Settings{}, func(s *sim) {
		s.start(1)
		s.answerAll(refused, time.Millisecond)
		s.schedule("t", 1, every(0, 0))
		for len(s.requests("")) < 2*flow.RunToOpen {
			time.Sleep(time.Minute)
		}
		assert.Equal(s, flow.RunToOpen-1, s.retriesSpent())
		s.answerAll(accepted, time.Millisecond)
		time.Sleep(5 * time.Second)
		assert.Equal(s, 1, s.count(task.Succeeded))
	})
}

func TestAnOutageSpendsNextToNoRetries(t *testing.T) {
	long(t)
	for kind, c := range map[string]struct {
		report task.Report
		after  time.Duration
		tried  int // how many of the tasks get a request of their own
	}{
		"refusing connections": {refused, time.Millisecond, 0},
		"answering 503":        {unavailable, 5 * time.Millisecond, 1000},
		"hanging":              {unavailable, time.Hour, 1000},
	} {
		t.Run(kind, func(t *testing.T) {
			simulateSeeds(t, queue.Settings{Retry: fewRetries}, func(s *sim) {
				nodes := 1 + s.random.IntN(3)
				stops := s.start(nodes)
				s.answerAll(c.report, c.after)
				s.schedule("t", 1000, func(int) time.Duration { return time.Duration(s.random.IntN(5000)) * time.Millisecond })
				time.Sleep(3 * time.Minute)
				before := len(s.requests(""))
				assert.LessOrEqual(s, before, c.tried+nodes*(64+flow.RunToOpen+2*180))
				time.Sleep(time.Minute)
				assert.LessOrEqual(s, len(s.requests(""))-before, nodes*(2*60+1), "probes are sparse")
				if c.report.Unreachable {
					assert.Greater(s, s.count(task.Scheduled), 1000-nodes*2*flow.RunToOpen, "the others are not claimed")
				}

				stops[0]()
				s.startOn(0, s.store)
				time.Sleep(time.Minute)
				assert.Less(s, s.retriesSpent(), (nodes+1)*flow.RunToOpen)
				assert.Zero(s, s.count(task.Dead))

				s.answerAll(accepted, 5*time.Millisecond)
				time.Sleep(5*time.Second + min(c.after, s.queue.Timeout))
				assert.Equal(s, 1000, s.count(task.Succeeded))
				time.Sleep(10 * time.Second)
				assert.Equal(s, []bool{true, false}, s.alerts())
			})
		})
	}
}

func TestAReceiverThatFallsOverAgainCostsNoTaskItsLife(t *testing.T) {
	long(t)
	simulate(t, queue.Settings{Retry: fewRetries}, func(s *sim) {
		s.start(2)
		s.answerAll(unavailable, 5*time.Millisecond)
		s.schedule("t", 400, every(0, 0))
		time.Sleep(2 * time.Minute) // by when every task has been tried
		served := 0
		s.answerWith(func(call) (task.Report, time.Duration) {
			if served++; served <= 100 {
				return accepted, 5 * time.Millisecond
			}
			return unavailable, 5 * time.Millisecond
		})
		time.Sleep(2 * time.Minute)
		assert.Equal(s, []int{100, 0}, []int{s.count(task.Succeeded), s.count(task.Dead)})
	})
}

func TestAReceiverThatIsBackIsNotFlooded(t *testing.T) {
	simulate(t, queue.Settings{}, func(s *sim) {
		s.start(1)
		s.answerAll(unavailable, 5*time.Millisecond)
		s.schedule("t", 500, every(0, 0))
		time.Sleep(time.Minute)
		before := len(s.requests(""))
		s.answerAll(accepted, 200*time.Millisecond)
		time.Sleep(10 * time.Second)
		after := s.requests("")[before:]
		require.Len(s, after, 500)
		assert.Greater(s, after[10].at.Sub(after[0].at), 500*time.Millisecond)
	})
}

func TestProbesKeepToMaxRate(t *testing.T) {
	long(t)
	simulate(t, queue.Settings{MaxRate: 10}, func(s *sim) {
		s.start(2)
		s.answerAll(unavailable, 5*time.Millisecond)
		s.schedule("t", 500, every(0, 0))
		time.Sleep(20 * time.Second)
		assert.LessOrEqual(s, len(s.requests("")), 201)
	})
}

func TestANodeThatIsCutOffPassesItsHintsOn(t *testing.T) {
	simulateSeeds(t, queue.Settings{}, func(s *sim) {
		s.answerWith(func(r call) (task.Report, time.Duration) {
			if r.node == 0 {
				return refused, time.Millisecond
			}
			return accepted, time.Millisecond
		})
		s.start(2)
		s.schedule("first", 200, every(0, 10*time.Millisecond))
		s.schedule("then", 100, every(10*time.Second, 100*time.Millisecond))
		time.Sleep(30 * time.Second)
		assert.Equal(s, 300, s.count(task.Succeeded))
		for _, r := range s.requests("then") {
			require.Less(s, r.late, 500*time.Millisecond, "%s waited for the sweep", r.id)
		}
	})
}

func TestAHoldWithNothingToProbeWithLapses(t *testing.T) {
	simulate(t, queue.Settings{}, func(s *sim) {
		s.start(1)
		s.answerAll(unavailable, time.Millisecond)
		s.schedule("t", 30, every(0, 0))
		time.Sleep(2 * time.Minute)
		require.Equal(s, []bool{true}, s.alerts())
		for i := range 30 {
			s.cancel(fmt.Sprintf("t%05d", i))
		}
		time.Sleep(time.Minute)
		assert.Equal(s, []bool{true, false}, s.alerts())
	})
}

func TestBadTasksDelayNoGoodOneUnderAMaxRate(t *testing.T) {
	long(t)
	retry := task.Retry{MaxAttempts: 4, MinBackoff: time.Second, MaxBackoff: time.Second}
	simulateSeeds(t, queue.Settings{Retry: retry, MaxRate: 200, MaxConcurrency: 256, Timeout: 2 * time.Second}, func(s *sim) {
		s.answerWith(func(r call) (task.Report, time.Duration) {
			switch {
			case !strings.HasPrefix(r.id, "bad"):
				return accepted, 50 * time.Millisecond
			case r.id[len(r.id)-1]%3 == 0:
				return unavailable, time.Hour
			}
			return unavailable, 5 * time.Millisecond
		})
		s.broker.lag = time.Duration(s.random.IntN(4000)) * time.Millisecond
		disk := slowDisk{s.store, time.Duration(1+s.random.IntN(150)) * time.Millisecond}
		for node := range 3 {
			s.startOn(node, disk)
		}
		s.schedule("trickle", 600, every(0, 33*time.Millisecond))
		s.schedule("bad", 200, every(3*time.Second, 0))
		s.schedule("good", 200, every(3*time.Second+time.Millisecond, 0))
		time.Sleep(30 * time.Second)
		s.requireOnTime("good", 200, 5*time.Second)
		s.requireOnTime("trickle", 600, 5*time.Second)
		assert.Equal(s, 200, s.count(task.Dead))
	})
}

func TestNodesDoNotRepeatEachOthersParkedTasks(t *testing.T) {
	retry := task.Retry{MinBackoff: time.Second, MaxBackoff: time.Second}
	simulateSeeds(t, queue.Settings{Retry: retry}, func(s *sim) {
		s.answerAll(unavailable, 5*time.Millisecond)
		for node := range 3 {
			s.startOn(node, slowDisk{s.store, 100 * time.Millisecond})
		}
		s.schedule("t", 300, every(time.Second, 0))
		time.Sleep(10 * time.Second)
		const retries, probes = 3 * flow.RunToOpen, 3 * 2 * 9
		assert.LessOrEqual(s, len(s.requests("")), 300+retries+probes)
	})
}

func TestABacklogOfRetriesTakesAQuarterOfTheTurns(t *testing.T) {
	retry := task.Retry{MinBackoff: time.Millisecond, MaxBackoff: time.Millisecond}
	simulate(t, queue.Settings{Retry: retry, MaxRate: 20, DisableHold: true}, func(s *sim) {
		s.failBad(5 * time.Millisecond)
		s.start(1)
		s.schedule("bad", 100, every(0, 0))
		s.schedule("good", 60, every(6*time.Second, 0))
		time.Sleep(11 * time.Second)
		s.requireOnTime("good", 60, 5*time.Second)
		assert.GreaterOrEqual(s, len(s.requests("bad")), 150)
	})
}

func TestAnOpenBreakerSendsEachTaskOnceAtABoundedRate(t *testing.T) {
	long(t)
	simulate(t, queue.Settings{}, func(s *sim) {
		s.answerAll(unavailable, time.Millisecond)
		s.start(1)
		s.schedule("t", 3000, every(0, 0))
		time.Sleep(2 * time.Second)
		assert.InDelta(s, 2*flow.OpenRate, len(s.requests("")), 100)
		time.Sleep(8 * time.Second)
		assert.InDelta(s, 3000+flow.RunToOpen, len(s.requests("")), 10)
		stats, err := (report.Reader{Store: s.store}).Stats(s.Context(), s.queue.Num, true)
		require.NoError(s, err)
		assert.Equal(s, []int{3000, 3000}, []int{s.count(task.Retrying) + s.count(task.Running), int(stats.States[task.Retrying].N + stats.Running.N)})
	})
}

func TestARetryAndAReplayWaitBehindNoBadTasks(t *testing.T) {
	simulateSeeds(t, queue.Settings{}, func(s *sim) {
		failures := map[string]task.Report{"retried00000": broken, "replayed00000": {Result: task.Refused}}
		s.answerWith(func(r call) (task.Report, time.Duration) {
			if report, fails := failures[r.id]; fails {
				delete(failures, r.id)
				return report, time.Millisecond
			} else if strings.HasPrefix(r.id, "bad") {
				return unavailable, time.Millisecond
			}
			return accepted, time.Millisecond
		})
		s.start(1 + s.random.IntN(2))
		s.schedule("replayed", 1, every(0, 0))
		s.schedule("bad", 100, every(time.Second, 0))
		s.schedule("retried", 1, every(10*time.Second, 0))
		time.Sleep(20 * time.Second)
		s.change("replayed00000", func(t *task.Task, by task.Cause) (bool, error) { return true, t.Replay(by) })
		time.Sleep(5 * time.Second)
		s.requireOnTime("retried", 2, 5*time.Second)
		s.requireOnTime("replayed", 2, 5*time.Second)
	})
}

func TestGoodTasksAmongTwoThousandBadOnesStartInTime(t *testing.T) {
	long(t)
	simulateSeeds(t, queue.Settings{ExpireAfter: 30 * time.Second}, func(s *sim) {
		s.failBad(time.Millisecond)
		s.start(1 + s.random.IntN(2))
		s.schedule("bad", 2000, every(time.Second, time.Millisecond/10))
		s.schedule("good", 2, every(1100*time.Millisecond, 101*time.Millisecond))
		s.schedule("later", 10, every(2*time.Second, 2*time.Second))
		time.Sleep(40 * time.Second)
		s.requireOnTime("good", 2, 5*time.Second)
		s.requireOnTime("later", 10, 5*time.Second)
		assert.Equal(s, []int{12, 2000}, []int{s.count(task.Succeeded), s.count(task.Dead)})
	})
}
