package store

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// Nodes of schema version 1 keep running through an upgrade. They know of neither
// undo nor max_matched, and take any operation whose lease_until has passed. So every
// operation of this version has fence there, and any other value is an old node's trace.
//
// To make sure of a trace, there is bait: an operation of no queue, which an old node
// takes within a second, and stops. None can start on this schema, so once gone they stay gone.
const (
	fence     int64         = 1 << 62
	baitQueue task.QueueNum = 0
	// BaitEvery is how often to SetBait, so that an old node's leases follow each other closely.
	BaitEvery = OperationLease / 2
	// baitTaken is how long an old node may need to find new bait.
	baitTaken = 3 * time.Second
	// oldNodeDrain is how long an old node may answer calls after its last lease.
	oldNodeDrain = 15 * time.Second
)

// SetBait puts the bait out, or back. Its matched is when it was first put out.
func (s *Store) SetBait(ctx context.Context) error {
	var finishedAt task.Millis
	found, err := s.main.row(ctx, "SELECT finished_at FROM delayd_operations WHERE queue_num = ?", []any{baitQueue}, &finishedAt)
	switch {
	case err != nil:
	case !found:
		_, err = s.main.exec(ctx, "INSERT INTO delayd_operations (queue_num, id, request, actor, matched, created_at) VALUES (?, 'bait', '{}', '', "+s.now+", ?)"+
			s.keepExisting("id"), baitQueue, fence)
	case finishedAt != 0:
		_, err = s.main.exec(ctx, "UPDATE delayd_operations SET stopped = 0, finished_at = 0 WHERE queue_num = ?", baitQueue)
	}
	return err
}

// OldNodeSince reports whether a node of schema version 1 may have answered a call since
// a time. Until known, which takes a few seconds after an upgrade, it may have unseen.
func (s *Store) OldNodeSince(ctx context.Context, since task.Millis) (seen, known bool, err error) {
	_, err = s.main.row(ctx, "SELECT EXISTS (SELECT 1 FROM delayd_operations WHERE lease_until >= ? AND lease_until < ?), "+
		"EXISTS (SELECT 1 FROM delayd_operations WHERE queue_num = ? AND matched <= "+s.now+" - ?)",
		[]any{since.Add(-oldNodeDrain), fence, baitQueue, baitTaken.Milliseconds()}, &seen, &known)
	return seen, seen || known, err
}
