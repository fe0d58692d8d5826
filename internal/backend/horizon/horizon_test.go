package horizon_test

import (
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/backend/horizon"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv/duelist"
	"github.com/delayd/delayd/internal/wheel"
)

const ms = time.Millisecond

type rig struct {
	*duelist.List
	*horizon.Backend
	timers *wheel.Wheel
}

func (r rig) start(t *testing.T) (pass func(time.Duration) []task.Hint) {
	defer synctest.Wait()
	return r.List.Run(t, r.Backend).Pass
}

func (r rig) schedule(queue task.QueueNum, delay time.Duration, count int) []task.Hint {
	hints := r.Commit(queue, delay, count)
	r.Arm(hints)
	return hints
}

func TestHorizon(t *testing.T) {
	for name, test := range map[string]func(*testing.T, rig){
		"a task is woken once, on its millisecond, from inside or beyond the horizon": func(t *testing.T, r rig) {
			pass := r.start(t)
			for _, delay := range []time.Duration{ms, 999 * ms, 5000 * ms, 5001 * ms, 6000 * ms, time.Hour} {
				hints := r.schedule(1, delay, 1)
				require.Empty(t, pass(delay-ms), delay)
				require.Equal(t, hints, pass(ms), delay)
			}
		},
		"a commit that the loader's read just misses is kept by Arm": func(t *testing.T, r rig) {
			pass := r.start(t)
			committed := make(chan []task.Hint, 1)
			r.DuringNextRead(func() { committed <- r.schedule(1, 4900*ms, 1) })
			require.Empty(t, pass(5899*ms))
			require.Equal(t, <-committed, pass(ms))
		},
		"a queue that the loader has not seen is on time": func(t *testing.T, r rig) {
			pass := r.start(t)
			r.Activate(9)
			require.Equal(t, r.schedule(9, 10*ms, 1), pass(10*ms))
		},
		"a resumed queue is loaded again": func(t *testing.T, r rig) {
			pass := r.start(t)
			hints := r.schedule(1, time.Minute, 1)
			r.Pause(1)
			require.Empty(t, pass(58*time.Second))
			r.Activate(1)
			require.Equal(t, hints, pass(2*time.Second))
		},
		"a disarmed hint is silent, unless it is armed again": func(t *testing.T, r rig) {
			pass := r.start(t)
			hints := r.schedule(1, time.Second, 2)
			r.Disarm(hints)
			r.Arm(hints[1:])
			require.Equal(t, hints[1:], pass(time.Second))
		},
		"Arm keeps nothing without Run": func(t *testing.T, r rig) {
			r.schedule(1, 0, 10)
			require.Equal(t, task.Forever, r.timers.Next())
		},
		"a flood is left to the dispatcher, and crowds out no other queue": func(t *testing.T, r rig) {
			flood, other := r.Commit(1, 10*time.Second, 50_000), r.Commit(2, 10*time.Second, 1)
			later := r.Commit(1, time.Minute, 1)
			pass := r.start(t)
			woken := pass(10*time.Second + 20*ms)
			require.Len(t, woken, 20_000+2)
			require.Contains(t, woken, other[0])
			require.Equal(t, task.Hint{Queue: 1, At: flood[0].At}, woken[len(woken)-1])
			require.Equal(t, 20_000+1, r.RowsRead())
			require.Equal(t, later, pass(time.Minute))
		},
		"what Arm has no room for is covered by a backlog hint": func(t *testing.T, r rig) {
			pass := r.start(t)
			r.schedule(1, 4*time.Second, 20_000)
			extra := r.schedule(1, 105*ms, 1)
			require.Equal(t, []task.Hint{{Queue: 1, At: extra[0].At - 5}}, pass(125*ms))
		},
		"what fell due while the store was down is covered by a backlog hint": func(t *testing.T, r rig) {
			missed := r.Commit(1, 20*time.Second, 1)
			pass := r.start(t)
			r.Fail(errors.New("store is down"))
			require.Empty(t, pass(time.Minute))
			require.EqualError(t, r.Err(), "store is down")
			r.Fail(nil)
			woken := pass(time.Second)
			require.NoError(t, r.Err())
			require.True(t, slices.ContainsFunc(woken, func(h task.Hint) bool { return h.ID == "" && h.At <= missed[0].At }), woken)
		},
		"a jump forward is noticed in mid-sleep": func(t *testing.T, r rig) {
			pass := r.start(t)
			hints := r.schedule(1, 4*time.Second, 1)
			require.Empty(t, pass(ms))
			r.Jump(4 * time.Second)
			require.Equal(t, hints, pass(250*ms))
		},
		"after a jump back nothing is early or missed": func(t *testing.T, r rig) {
			pass := r.start(t)
			before := r.schedule(1, time.Second, 1)
			r.Jump(-time.Minute)
			require.Empty(t, pass(2*time.Second))
			require.Equal(t, r.schedule(1, 20*time.Second, 1), pass(20*time.Second))
			require.Equal(t, before, pass(39*time.Second))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				list := duelist.New(1, 2)
				timers := wheel.New(list.Now())
				test(t, rig{list, horizon.New(list, timers, slog.New(slog.DiscardHandler)), timers})
			})
		})
	}
}
