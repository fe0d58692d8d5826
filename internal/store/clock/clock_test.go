package clock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
)

func TestEstimate(t *testing.T) {
	var local time.Duration
	var steps []time.Duration
	c := &Clock{local: func() time.Duration { return local }, onStep: func(s Step) { steps = append(steps, s.By.Round(time.Second)) }}
	store := task.Millis(1_800_000_000_000)
	read := func(replyTakes time.Duration) {
		_, err := c.Read(func() (task.Millis, error) {
			reading := store
			local, store = local+replyTakes, store.Add(replyTakes)
			return reading, nil
		})
		require.NoError(t, err)
	}

	read(3 * time.Second)
	assert.Equal(t, store-3000, c.Now(), "a slow reply makes it late, never early")
	read(time.Millisecond)
	assert.Equal(t, store-1, c.Now(), "a quick one improves it")
	read(300 * time.Millisecond)
	assert.Equal(t, store-1, c.Now(), "and a slow one does not spoil it")
	for _, step := range []task.Millis{60_000, -120_000} {
		store += step
		read(time.Millisecond)
		assert.Equal(t, store-1, c.Now(), "it follows a step of %d ms", step)
	}
	assert.Equal(t, []time.Duration{time.Minute, -2 * time.Minute}, steps, "a slow reply is no step")
}
