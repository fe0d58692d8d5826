package backends_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv/duelist"
)

// firstUnreadable is a store whose queue 1 cannot be read until it is mended.
type firstUnreadable struct {
	*duelist.List
	mended atomic.Bool
}

func (s *firstUnreadable) Waiting(ctx context.Context, queue task.QueueNum, after task.Cursor, until task.Millis, limit int) ([]task.Hint, error) {
	if queue == 1 && !s.mended.Load() {
		return nil, context.DeadlineExceeded
	}
	return s.List.Waiting(ctx, queue, after, until, limit)
}

func TestAQueueThatCannotBeReadHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	together(t, allBackends, func(t *testing.T, name string) {
		config, source := usual(t, name), &firstUnreadable{List: duelist.New(1, 2)}
		hints := source.Commit(2, 2*time.Second, 1)
		b, err := config.open(source, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		wakes := source.Run(t, b)
		wakes.Await(hints)
		eventually(t, "the failure shows", func() bool { return b.Err() != nil })

		hints = source.Commit(1, 8*time.Second, 1)
		source.mended.Store(true)
		wakes.Await(hints)
	})
}
