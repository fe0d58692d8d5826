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
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/task"
)

// model is a receiver with some workers, and a line for the requests that find none free. It serves
// a request even after its sender has given up. It turns the group "bad" away, and never answers "hung".
type model struct {
	latency   time.Duration
	free      []time.Time // for each worker, when it has served all that it has been given
	downUntil time.Time
	down      task.Report
	served    int
}

func newModel(workers int, latency time.Duration) *model {
	return &model{latency: latency, free: make([]time.Time, workers)}
}

func (m *model) answer(r call) (task.Report, time.Duration) {
	switch {
	case r.at.Before(m.downUntil):
		return m.down, time.Millisecond
	case strings.HasPrefix(r.id, "bad"):
		return unavailable, time.Millisecond
	case strings.HasPrefix(r.id, "hung"):
		return unavailable, time.Hour
	}
	slices.SortFunc(m.free, time.Time.Compare)
	m.free[0] = r.at.Add(max(m.free[0].Sub(r.at), 0) + m.latency)
	m.served++
	return accepted, m.free[0].Sub(r.at)
}

// awaitSucceeded returns how long it takes until n tasks have succeeded.
func (s *sim) awaitSucceeded(n int, within time.Duration) time.Duration {
	s.Helper()
	began := time.Now()
	for s.count(task.Succeeded) < n {
		require.Less(s, time.Since(began), within, "%d of %d have succeeded", s.count(task.Succeeded), n)
		time.Sleep(500 * time.Millisecond)
	}
	return time.Since(began)
}

func TestTheCapacityOfAReceiverWithALineIsFound(t *testing.T) {
	for _, c := range []struct {
		workers int
		latency time.Duration
	}{{8, 2 * time.Second}, {4, time.Second}, {1, 300 * time.Millisecond}, {16, 3500 * time.Millisecond}, {3, 2 * time.Second}, {8, 4 * time.Second}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			if c.workers != 8 {
				long(t)
			}
			simulate(t, queue.Settings{}, func(s *sim) {
				const tasks = 240
				m := newModel(c.workers, c.latency)
				s.answerWith(m.answer)
				s.start(1)
				s.schedule("t", tasks, every(0, 0))
				work := tasks * c.latency / time.Duration(c.workers)
				took := s.awaitSucceeded(tasks, work*3/2)
				s.Logf("%.2fx of the work, %d repeats", took.Seconds()/work.Seconds(), len(s.requests(""))-tasks)
				assert.LessOrEqual(s, len(s.requests("")), tasks+64)
			})
		})
	}
}

func TestASlowReceiverWithRoomKeepsEverySlot(t *testing.T) {
	for name, quickAtFirst := range map[string]int{"from the start": 0, "after it was quick": 100} {
		t.Run(name, func(t *testing.T) {
			simulate(t, queue.Settings{}, func(s *sim) {
				s.start(1)
				s.schedule("quick", quickAtFirst, every(0, time.Millisecond))
				time.Sleep(time.Second)
				s.answerAll(accepted, 8*time.Second)
				s.schedule("t", 4*64, every(0, 0))
				s.awaitSucceeded(quickAtFirst+4*64, 33*time.Second)
			})
		})
	}
}

// Each seed draws a receiver, and some of the troubles that it can have, at random times.
func TestMixesOfTroubleStrandNoTask(t *testing.T) {
	long(t)
	for seed := range 4 * *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulateSeed(t, uint64(seed), queue.Settings{Fair: true}, func(s *sim) {
				pick := func(n int) int { return s.random.IntN(n) }
				within := func(d time.Duration) time.Duration { return time.Duration(s.random.Int64N(int64(d))) }
				workers, latency := []int{4, 8, 16, 1000}[pick(4)], 50*time.Millisecond+within(2*time.Second)
				m := newModel(workers, latency)
				outage := time.Duration(pick(2)) * within(time.Minute)
				m.down, m.downUntil = []task.Report{refused, unavailable}[pick(2)], time.Now().Add(outage)
				s.answerWith(m.answer)
				nodes, bad, hung := 1+pick(2), pick(2)*pick(500), pick(2)*pick(300)
				s.Logf("%d nodes, %d workers of %v, down for %v with %q, %d bad, %d hung", nodes, workers, latency, outage, m.down.Error, bad, hung)
				s.start(nodes)
				s.schedule("bad:", bad, every(within(20*time.Second), 0))
				s.schedule("hung:", hung, every(within(20*time.Second), 0))
				const tasks = 300
				s.schedule("good", tasks, every(0, 0))

				work := tasks * latency / time.Duration(min(workers, 32))
				s.awaitSucceeded(tasks, outage+work*3/2+15*time.Second)
				assert.LessOrEqual(s, m.served, tasks+nodes*64, "requests served")
				good, err := (report.Reader{Store: s.store}).List(s.Context(), s.queue.Num, task.Filter{IDPrefix: "good"}, "", tasks)
				require.NoError(s, err)
				spent := 0
				for _, t := range good {
					spent += t.Failures
				}
				assert.LessOrEqual(s, spent, m.served-tasks+nodes*flow.RunToOpen, "retries spent")
			})
		})
	}
}
