package inbox

import (
	"context"
	"errors"

	"github.com/delayd/delayd/internal/task/worker"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// Worker returns a handler for the client's Work, with which each pulled task has
// its effect once. A worker fetches its own tasks, so there is no signature to verify.
func (in *Inbox) Worker(handle Handler) func(context.Context, *delaydv1.Task) error {
	return func(ctx context.Context, t *delaydv1.Task) error {
		err := in.once(ctx, Message{
			Key: t.GetKey(), Payload: t.GetPayload(), ContentType: t.GetContentType(),
			Queue: t.GetQueue(), TaskID: t.GetId(),
			Attempt: int(t.GetAttempts()), DueAt: t.GetDueAt().AsTime(), Traceparent: t.GetTraceparent(),
		}, handle)
		switch later, snoozed := errors.AsType[snooze](err); {
		case snoozed:
			return worker.Snooze{For: later.delay, Until: later.until}
		case errors.Is(err, ErrNever):
			return worker.Never{Reason: err}
		default:
			return err
		}
	}
}
