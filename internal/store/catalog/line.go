package catalog

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// ShowLine says that a queue's target lines requests up. It finishes one of this node's every spacing, and needs best for one that does not wait.
func (s *Catalog) ShowLine(ctx context.Context, queue task.QueueNum, spacing, best time.Duration) error {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET line_spacing_us = ?, line_best_us = ?, line_seen_at = "+s.NowSQL+" WHERE num = ?",
		spacing.Microseconds(), best.Microseconds(), queue)
	return err
}

// Line returns what a node has shown within a time, or zeros.
func (s *Catalog) Line(ctx context.Context, queue task.QueueNum, within time.Duration) (spacing, best time.Duration, err error) {
	_, err = s.Main.Row(ctx, "SELECT line_spacing_us * 1000, line_best_us * 1000 FROM delayd_queues WHERE num = ? AND ABS("+s.NowSQL+" - line_seen_at) < ?",
		[]any{queue, within.Milliseconds()}, &spacing, &best)
	return spacing, best, err
}
