package wheel_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/wheel"
)

// The comparison with a sorted list is in package horizon, which runs it on the heap too.

func TestTheExampleInThePackageComment(t *testing.T) {
	w := wheel.New(70)
	h := task.Hint{ID: "order-1", At: 4300}
	w.Add(h)
	for _, stop := range []task.Millis{4096, 4288} {
		require.Equal(t, stop, w.Next())
		require.Empty(t, w.Advance(stop, nil))
	}
	require.Equal(t, h.At, w.Next())
	require.Empty(t, w.Advance(4299, nil))
	require.Equal(t, []task.Hint{h}, w.Advance(4300, nil))
	require.Equal(t, task.Forever, w.Next())
}

func TestTheTopLevelHoldsTheLatestTime(t *testing.T) {
	w := wheel.New(0)
	h := task.Hint{ID: "last", At: task.Forever - 1}
	w.Add(h)
	require.Empty(t, w.Advance(h.At-1, nil))
	require.Equal(t, []task.Hint{h}, w.Advance(h.At, nil))
}
