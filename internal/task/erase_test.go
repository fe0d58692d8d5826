package task

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnErasureIsRememberedUntilAReplace(t *testing.T) {
	const at Millis = 1_800_000_000_000
	spec := Spec{ID: "a", When: When{Delay: time.Minute}, Payload: []byte("1")}
	read := New(1, spec, at)
	read.History = []Event{{Type: Attempted, Reply: "reply"}, {Type: Replayed}}
	read.State = Succeeded
	task := read
	require.True(t, task.Erase(Cause{At: at}))
	assert.Equal(t, "reply", read.History[0].Reply, "the row as it was read is left alone")

	for row := range int64(2 * historyLength) {
		require.True(t, task.CancelInOrder(Cause{At: at, Origin: Origin{Row: row + 1, At: at}}))
	}
	assert.Len(t, task.History, historyLength)
	assert.NoError(t, task.Refuses(&spec), "a schedule finds no conflict with the payload that is gone")
	assert.False(t, task.Erase(Cause{At: at}))

	require.True(t, task.Replace(&spec, Cause{At: at}))
	assert.True(t, task.Erase(Cause{At: at}))
}

func TestAScheduleDoesNotArmAnErasedOccurrence(t *testing.T) {
	task := NewVacancy(1, "a", Cause{At: 1})
	task.Erase(Cause{At: 2})
	assert.False(t, task.IsVacant())
}
