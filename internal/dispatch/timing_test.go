package dispatch

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

func TestALadderIsClimbedExactly(t *testing.T) {
	ladder := []time.Duration{15 * time.Second, 15 * time.Second, 30 * time.Second, 3 * time.Minute}
	for maxAttempts, want := range map[int][]time.Duration{0: ladder, 6: append(ladder[:4:4], 3*time.Minute)} {
		simulate(t, queue.Settings{Retry: task.Retry{Schedule: ladder, MaxAttempts: maxAttempts}}, func(s *sim) {
			s.answerAll(task.Report{Result: task.Failed, Error: "HTTP 500"}, 0)
			s.start(1)
			s.schedule("t", 1, every(0, 0))
			time.Sleep(11 * time.Minute)
			got := s.requests("")
			require.Len(s, got, len(want)+1)
			for i, wait := range want {
				assert.Equal(s, wait, got[i+1].at.Sub(got[i].at).Truncate(10*time.Millisecond))
			}
			assert.Equal(s, 1, s.count(task.Dead))
		})
	}
}

func TestATaskExpiresHoweverItIsKeptWaiting(t *testing.T) {
	snooze := func(d time.Duration) func(*sim) {
		return func(s *sim) { s.answerAll(task.Report{Result: task.Snoozed, Snooze: task.When{Delay: d}}, 0) }
	}
	for name, keepWaiting := range map[string]func(*sim){
		"held":              func(s *sim) { s.answerAll(unavailable, 0) },
		"snoozing often":    snooze(7 * time.Second),
		"snoozing for long": snooze(task.Day),
		"paused": func(s *sim) {
			_, err := s.store.SetPaused(s.Context(), "q", true)
			require.NoError(s, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, queue.Settings{ExpireAfter: time.Minute}, func(s *sim) {
				keepWaiting(s)
				s.start(2)
				s.schedule("t", 30, every(0, 0))
				deadline := time.Now().Add(time.Minute)
				time.Sleep(59 * time.Second)
				assert.Zero(s, s.count(task.Dead))
				time.Sleep(4 * time.Second)
				assert.Equal(s, 30, s.count(task.Dead))
				for _, r := range s.requests("") {
					require.False(s, r.at.After(deadline))
				}
				dead, err := s.store.Get(s.Context(), "q", "t00000")
				require.NoError(s, err)
				assert.Equal(s, task.Expired, dead.History[len(dead.History)-1].Result)
			})
		})
	}
}

func TestATaskThatIsTooLateIsNotSentUntilItIsReplayed(t *testing.T) {
	simulate(t, queue.Settings{ExpireAfter: time.Minute}, func(s *sim) {
		s.answerAll(task.Report{Result: task.Snoozed, Snooze: task.When{Delay: time.Second}}, 0)
		s.start(1)
		s.scheduleSpecs([]task.Spec{{ID: "late", When: task.When{At: s.store.Now().Add(-time.Hour)}}})
		time.Sleep(500 * time.Millisecond)
		require.Equal(s, 1, s.count(task.Dead))
		require.Empty(s, s.requests(""))

		s.change("late", func(t *task.Task, by task.Cause) (bool, error) { return true, t.Replay(by) })
		time.Sleep(59 * time.Second)
		assert.Greater(s, len(s.requests("")), 50, "the replay outlasts the history's length")
		time.Sleep(3 * time.Second)
		assert.Equal(s, 1, s.count(task.Dead))
	})
}

// slowCommits takes 10 ms over each claim.
type slowCommits struct{ Store }

func (s slowCommits) Claim(ctx context.Context, q task.QueueNum, ids []string, terms store.Terms) (store.Claimed, error) {
	time.Sleep(10 * time.Millisecond)
	return s.Store.Claim(ctx, q, ids, terms)
}

func TestAnExactQueueLeavesTheClaimOutOfItsLateness(t *testing.T) {
	for exact, want := range map[bool]time.Duration{false: 10 * time.Millisecond, true: 0} {
		simulate(t, queue.Settings{Exact: exact}, func(s *sim) {
			s.startOn(0, slowCommits{s.store})
			time.Sleep(time.Second)
			s.schedule("t", 50, every(time.Second, 37*time.Millisecond))
			time.Sleep(5 * time.Second)
			got := s.requests("")
			require.Len(s, got, 50)
			for _, r := range got {
				assert.Equal(s, want, r.late, "exact: %v", exact)
			}
		})
	}
}

func TestADeadlineThatMovesDuringAnAttemptStaysMoved(t *testing.T) {
	for name, c := range map[string]struct {
		report   task.Report
		node     func(*store.Store) Store
		attempts int
	}{
		"it succeeds":   {accepted, nil, 1},
		"it fails":      {broken, nil, 2},
		"it snoozes":    {task.Report{Result: task.Snoozed, Snooze: task.When{Delay: time.Second}}, nil, 2},
		"its node dies": {accepted, func(st *store.Store) Store { return dying{st} }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, queue.Settings{}, func(s *sim) {
				var node Store = s.store
				if c.node != nil {
					node = c.node(s.store)
				}
				s.answerAll(c.report, 2*time.Second)
				s.startOn(0, node)
				s.schedule("t", 1, every(0, 0))
				time.Sleep(time.Second)
				due := s.store.Now().Add(2 * time.Minute)
				moved := s.change("t00000", func(t *task.Task, by task.Cause) (bool, error) {
					by.Origin = task.Origin{Row: 1, At: by.At}
					return t.RescheduleInOrder(due, by)
				})
				require.Equal(s, task.Running, moved.State)
				time.Sleep(2*time.Minute - time.Second)
				require.Len(s, s.requests(""), 1)
				assert.Zero(s, s.count(task.Running), "the attempt's end is recorded")
				time.Sleep(2 * time.Second)
				assert.Len(s, s.requests(""), c.attempts)
			})
		})
	}
}
