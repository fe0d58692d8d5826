package dbpoll_test

import (
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/dbpoll"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv/duelist"
)

const interval = dbpoll.DefaultInterval

type rig struct {
	*duelist.List
	backend *dbpoll.Backend
	pass    func(time.Duration) []task.Hint
}

func TestPolling(t *testing.T) {
	for name, test := range map[string]func(*testing.T, rig){
		"a due task is woken by the next poll, and only by that": func(t *testing.T, r rig) {
			hints := r.Commit(1, interval*3/2, 1)
			require.Empty(t, r.pass(interval))
			require.Equal(t, hints, r.pass(interval))
			require.Empty(t, r.pass(time.Minute))
		},
		"a row that another node commits after its time was polled is found": func(t *testing.T, r rig) {
			r.pass(time.Minute)
			require.Equal(t, r.Commit(1, -time.Second, 1), r.pass(interval))
		},
		"a hint that is armed again is woken again": func(t *testing.T, r rig) {
			hints := r.Commit(1, 0, 1)
			require.Equal(t, hints, r.pass(interval))
			r.backend.Arm(hints)
			require.Equal(t, hints, r.pass(interval))
		},
		"rows that are not due are not read": func(t *testing.T, r rig) {
			r.Commit(1, time.Hour, 1000)
			r.pass(time.Minute)
			require.Zero(t, r.RowsRead())
		},
		"full pages are followed at once, and a flood ends in a backlog hint": func(t *testing.T, r rig) {
			flood, other := r.Commit(1, 0, 5000), r.Commit(2, 0, 1200)
			woken := r.pass(interval)
			slices.SortStableFunc(woken, func(a, b task.Hint) int { return int(a.Queue - b.Queue) }) // queues are read side by side
			require.Equal(t, flood[:2000], woken[:2000])
			require.Equal(t, task.Hint{Queue: 1, At: flood[0].At}, woken[2000])
			require.Equal(t, other, woken[2001:])
		},
		"polling goes on from before an outage of the store": func(t *testing.T, r rig) {
			hints := r.Commit(1, time.Second, 1)
			r.Fail(errors.New("store is down"))
			require.Empty(t, r.pass(time.Minute))
			require.EqualError(t, r.backend.Err(), "store is down")
			r.Fail(nil)
			require.Equal(t, hints, r.pass(interval))
			require.NoError(t, r.backend.Err())
		},
		"jumps of the clock skip nothing": func(t *testing.T, r rig) {
			hints := r.Commit(1, 30*time.Second, 1)
			r.Jump(time.Minute)
			require.Equal(t, hints, r.pass(interval))
			r.Jump(-time.Minute)
			require.Equal(t, hints, r.pass(30*time.Second))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				list := duelist.New(1, 2)
				backend := dbpoll.New(list, interval, slog.New(slog.DiscardHandler))
				wakes := list.Run(t, backend)
				synctest.Wait()
				test(t, rig{list, backend, wakes.Pass})
			})
		})
	}
}
