package catalog

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// ShowLine says that a queue's target lines requests up, and finishes one of this node's every spacing.
func (s *Catalog) ShowLine(ctx context.Context, queue task.QueueNum, spacing time.Duration) error {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET line_spacing_us = ?, line_seen_at = "+s.NowSQL+" WHERE num = ?", spacing.Microseconds(), queue)
	return err
}

// Line returns the spacing that a node has shown within a time, or 0.
func (s *Catalog) Line(ctx context.Context, queue task.QueueNum, within time.Duration) (time.Duration, error) {
	var micros int64
	_, err := s.Main.Row(ctx, "SELECT line_spacing_us FROM delayd_queues WHERE num = ? AND ABS("+s.NowSQL+" - line_seen_at) < ?",
		[]any{queue, within.Milliseconds()}, &micros)
	return time.Duration(micros) * time.Microsecond, err
}
