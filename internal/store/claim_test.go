package store_test

import (
	"context"
	"time"

	. "github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/testenv/storetest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
)

func (s suite) claimBounds() {
	_, err := storetest.Schedule(s.Context(), s.Store, s.q.Name, []task.Spec{{ID: "large", Payload: make([]byte, task.MaxPayload)}})
	require.NoError(s, err)
	ids := numbered("", 100)
	s.add(0, ids...)
	claimed, err := s.Claim(s.Context(), s.q.Num, append(ids, "large"), Terms{Lease: time.Hour})
	require.NoError(s, err)
	assert.Len(s, claimed.Won, 100)
	assert.Equal(s, []task.Hint{s.get("large").Hint()}, claimed.Large)
	assert.Equal(s, task.MaxPayload, claimed.Largest)

	for _, paused := range []bool{true, false} {
		_, err = s.other.SetPaused(s.Context(), s.q.Name, paused)
		require.NoError(s, err)
		assert.Equal(s, paused, len(s.claim(time.Hour, "large")) == 0)
	}
}

func (s suite) strangeRows() {
	s.add(0, "history", "state", "sound")
	for id, change := range map[string]string{"history": "history = 'v2'", "state": "state = 9"} {
		_, err := s.Main.Exec(s.Context(), "UPDATE delayd_tasks SET "+change+" WHERE queue_num = ? AND id = ?", s.q.Num, id)
		require.NoError(s, err)
		assert.ErrorContains(s, s.change(cancel(id))[0].Err, "its "+id)
		_, err = s.Get(s.Context(), s.q.Name, id)
		assert.ErrorContains(s, err, "upgrade delayd")
	}
	won := s.claim(time.Hour, "history", "sound", "state")
	require.Len(s, won, 1)
	assert.Equal(s, "sound", won[0].ID)
	left, err := s.reports().List(s.Context(), s.q.Num, task.Filter{IDPrefix: "history"}, "", 1)
	require.NoError(s, err)
	assert.Equal(s, task.Prevented, left[0].Outcome())
}

func (s suite) abandonedChanges() {
	s.add(time.Hour, "a")
	ctx, giveUp := context.WithCancel(s.Context())
	// The caller gives up after its batch has left the line and read the row.
	first := Change{ID: "a", Apply: func(*task.Task, task.Cause) (bool, error) {
		giveUp()
		return false, nil
	}}
	results, err := s.Change(ctx, s.q.Name, []Change{first, cancel("a")})
	require.NoError(s, err)
	assert.ErrorIs(s, results[1].Err, context.Canceled)
	_, err = storetest.Schedule(ctx, s.Store, s.q.Name, []task.Spec{{ID: "b"}})
	assert.ErrorIs(s, err, context.Canceled)
	tasks, err := s.reports().List(s.Context(), s.q.Num, task.Filter{}, "", 10)
	require.NoError(s, err)
	require.Len(s, tasks, 1)
	assert.Equal(s, task.Scheduled, tasks[0].State)
}
