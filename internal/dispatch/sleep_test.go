package dispatch

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

// sleepy is a seed whose queue can sleep, as with every odd one.
const sleepy = 1

// passTheSleepless uses up the numbers of the queues that never sleep.
func (s *sim) passTheSleepless() {
	for i := range 8 {
		name := fmt.Sprint("spent-", i)
		_, err := s.store.PutQueue(s.Context(), name, func(*queue.Settings) (queue.Settings, error) { return queue.Settings{}, nil })
		require.NoError(s, err)
		require.NoError(s, s.store.DeleteQueue(s.Context(), name, true))
	}
}

func (s *sim) awake() bool { return s.nodes[0].courierOf("q") != nil }

func TestASleepingQueueWakesForEachTaskWithOrWithoutItsHint(t *testing.T) {
	for _, loss := range []float64{0, 1} {
		simulateSeed(t, sleepy, queue.Settings{}, func(s *sim) {
			s.broker.loss = loss
			s.start(1)
			// Due at once, within the reach of the scan, and ever further beyond it.
			for i, delay := range []time.Duration{0, 3 * time.Second, 30 * time.Second, 62 * time.Second, 5 * time.Minute} {
				require.False(s, s.awake())
				s.schedule(fmt.Sprint(i), 1, every(delay, 0))
				time.Sleep(delay / 2)
				assert.False(s, delay >= 30*time.Second && s.awake(), "a task that is far off wakes nothing")
				time.Sleep(delay/2 + 25*time.Second)
				s.requireOnTime(fmt.Sprint(i), 1, 60*time.Millisecond+time.Duration(loss)*3*time.Second)
			}
		})
	}
}

func TestARetryWakesItsQueueOrExpiresInIt(t *testing.T) {
	settings := queue.Settings{DisableHold: true, Retry: queue.Settings{}.WithDefaults().Retry}
	settings.Retry.MinBackoff, settings.Retry.MaxBackoff = 4*time.Minute, 4*time.Minute
	for _, expireAfter := range []time.Duration{0, time.Minute} {
		settings.ExpireAfter = expireAfter
		simulateSeed(t, sleepy, settings, func(s *sim) {
			s.broker.loss = 1
			s.answerAll(unavailable, 0)
			s.start(1)
			s.schedule("t", 1, every(0, 0))
			time.Sleep(80 * time.Second)
			assert.False(s, s.awake())
			assert.Equal(s, int(expireAfter.Minutes()), s.count(task.Dead))
			s.answerAll(accepted, 0)
			time.Sleep(4 * time.Minute)
			assert.Equal(s, 1-int(expireAfter.Minutes()), s.count(task.Succeeded))
		})
	}
}

func TestAWorkerWakesItsQueue(t *testing.T) {
	simulateSeed(t, sleepy, queue.Settings{Pull: &queue.PullTarget{}}, func(s *sim) {
		s.start(1)
		time.AfterFunc(25*time.Second, func() { s.schedule("t", 1, every(0, 0)) })
		tasks, err := s.nodes[0].Lease(s.Context(), "q", 1, 30*time.Second)
		require.NoError(s, err)
		assert.Len(s, tasks, 1)
	})
}
