package store_test

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv/storetest"
)

func (s suite) deletionRace() {
	for round := range 10 {
		name := s.put(fmt.Sprint(s.q.Name, "-", round)).Name
		deleted := make(chan error)
		go func() { deleted <- s.other.DeleteQueue(s.Context(), name, false) }()
		_, scheduleErr := storetest.Schedule(s.Context(), s.Store, name, []task.Spec{{ID: "a", When: task.When{Delay: time.Hour}}})
		deleteErr := <-deleted
		require.False(s, scheduleErr == nil && deleteErr == nil, "an accepted task went with its queue")
		if deleteErr != nil {
			_, err := storetest.Schedule(s.Context(), s.Store, name, []task.Spec{{ID: "b"}})
			require.NoError(s, err, "the queue is open again")
		}
	}

	// An insert that stalls through the whole deletion is not acknowledged.
	err := s.WhileOpen(s.Context(), s.q.Name, func(catalog.Resolved) error { return s.other.DeleteQueue(s.Context(), s.q.Name, false) })
	assert.Equal(s, task.QueueNotFound, task.ReasonOf(err))
}
