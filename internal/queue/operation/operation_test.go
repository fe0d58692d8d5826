package operation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
)

const noon task.Millis = 1_800_000_000_000

func TestAnOperationMovesATaskOnce(t *testing.T) {
	op := Operation{ID: "op", CreatedAt: noon, Bulk: Bulk{Action: BulkPostpone, By: 1000}}
	waiting := task.New(1, task.Spec{ID: "a", When: task.When{Delay: time.Minute}}, noon)
	for _, want := range []bool{true, false} {
		changed, err := op.Apply(&waiting, task.Cause{At: noon, Operation: op.ID})
		require.NoError(t, err)
		assert.Equal(t, want, changed)
	}
	assert.Equal(t, noon+61_000, waiting.DueAt)
}
