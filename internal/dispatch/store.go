package dispatch

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
)

// Store is what dispatch needs of *store.Store, where each method is explained.
type Store interface {
	Now() task.Millis
	Err() error
	Roster(ctx context.Context) ([]catalog.Entry, error)
	Rouse(queues ...task.QueueNum)
	Queue(ctx context.Context, name string) (*queue.Queue, error)

	Heads(ctx context.Context, queue task.QueueNum, from, until task.Millis) (store.Heads, error)
	ReadDue(ctx context.Context, r store.DueRead) ([]store.Due, error)
	Unfinished(ctx context.Context, queue task.QueueNum, after task.Cursor, until task.Millis, limit int) ([]store.Due, error)

	Claim(ctx context.Context, queue task.QueueNum, ids []string, terms store.Terms) (store.Claimed, error)
	Record(ctx context.Context, ends []store.Change) ([]store.Changed, error)
	ChangeAside(ctx context.Context, changes []store.Change) ([]store.Changed, error)

	ReserveStarts(ctx context.Context, queue task.QueueNum, length, within time.Duration) (in time.Duration, reserved bool, err error)

	ShowLine(ctx context.Context, queue task.QueueNum, spacing, best time.Duration) error
	Line(ctx context.Context, queue task.QueueNum, within time.Duration) (spacing, best time.Duration, err error)
	BeginHold(ctx context.Context, queue task.QueueNum, reason string) (began bool, err error)
	ConfirmHold(ctx context.Context, queue task.QueueNum, reason string) (stands bool, err error)
	EndHold(ctx context.Context, queue task.QueueNum, unconfirmed time.Duration) (ended bool, err error)
}
