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
	"github.com/delayd/delayd/internal/task"
)

func TestAGroupThatHangsHoldsHalfOfTheSlots(t *testing.T) {
	simulateSeeds(t, queue.Settings{Fair: true}, func(s *sim) {
		s.answerWith(newModel(1000, 5*time.Millisecond).answer)
		s.start(1)
		s.schedule("hung:", 300, every(0, 0))
		s.schedule("other:", 80, every(time.Second, 200*time.Millisecond))
		time.Sleep(9 * time.Second)
		assert.Len(s, s.requests("hung"), 32)
		time.Sleep(9 * time.Second)
		s.requireOnTime("other", 80, 100*time.Millisecond)
	})
}

func TestASmallGroupIsFoundBehindABacklogWithNoHint(t *testing.T) {
	long(t)
	for name, settings := range map[string]queue.Settings{"hung": {Fair: true}, "limited": {Fair: true, MaxRate: 100}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, settings, func(s *sim) {
				s.broker.loss = 1
				s.answerWith(newModel(1000, 5*time.Millisecond).answer)
				s.schedule(name+":", 50_000, every(0, 0))
				s.schedule("small:", 10, every(time.Millisecond, 0))
				time.Sleep(time.Second)
				s.start(1)
				time.Sleep(4 * time.Second)
				s.requireOnTime("small", 10, 5*time.Second)
			})
		})
	}
}

func TestGroupsTakeTurnsUnderMaxRate(t *testing.T) {
	simulate(t, queue.Settings{Fair: true, MaxRate: 30}, func(s *sim) {
		for i, group := range []string{"a:", "b:", "c:"} {
			s.schedule(group, 100, every(time.Duration(i)*time.Millisecond, 0))
		}
		time.Sleep(time.Second)
		s.start(2)
		time.Sleep(5 * time.Second)
		for _, group := range []string{"a:", "b:", "c:"} {
			assert.InDelta(s, 50, len(s.requests(group)), 5, group)
		}
	})
}

func TestGroupsTakeTurnsBetweenLeases(t *testing.T) {
	simulate(t, queue.Settings{Fair: true, Pull: pull, Timeout: time.Minute}, func(s *sim) {
		s.schedule("a:", 20, every(0, 0))
		s.schedule("b:", 3, every(time.Millisecond, 0))
		s.start(1)
		var groups []string
		for range 8 {
			time.Sleep(2 * time.Second)
			tasks := s.lease(0, 1, 0)
			require.Len(s, tasks, 1)
			groups = append(groups, flow.Group(tasks[0].ID))
		}
		assert.Equal(s, "a b a b a b a a", strings.Join(groups, " "))
	})
}

func TestAFairQueueSendsEveryTaskOnceHoweverManyGroupsItHas(t *testing.T) {
	long(t)
	for _, groups := range []int{1, 100, 6000} {
		simulate(t, queue.Settings{Fair: true}, func(s *sim) {
			specs := make([]task.Spec, 6000)
			for i := range specs {
				specs[i].ID = fmt.Sprintf("g%d:%d", i%groups, i)
			}
			s.scheduleSpecs(specs)
			s.start(2)
			time.Sleep(3 * time.Second)
			s.requireOnTime("g", len(specs), 3*time.Second)
		})
	}
}

func TestNoTaskIsLeftBehindWhenFairIsTurnedOff(t *testing.T) {
	simulate(t, queue.Settings{Fair: true, MaxRate: 1}, func(s *sim) {
		s.start(1)
		s.schedule("a:", 50, every(0, 0))
		time.Sleep(500 * time.Millisecond)
		_, err := s.store.PutQueue(s.Context(), "q", func(old *queue.Settings) (queue.Settings, error) {
			plain := *old
			plain.Fair, plain.MaxRate = false, 0
			return plain, nil
		})
		require.NoError(s, err)
		time.Sleep(time.Second)
		s.requireOnTime("a:", 50, 1500*time.Millisecond)
	})
}
