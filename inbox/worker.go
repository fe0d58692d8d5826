package inbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/delayd/delayd/internal/task/merge"
	"github.com/delayd/delayd/internal/worker"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// Worker returns a handler for the client's Work, with which each pulled task has
// its effect once. A worker fetches its own tasks, so there is no signature to verify.
func (in *Inbox) Worker(handle Handler) func(context.Context, *delaydv1.Task) error {
	return func(ctx context.Context, t *delaydv1.Task) error {
		return workerError(in.once(ctx, messageOfTask(t), handle))
	}
}

// BatchWorker is Worker for a BatchHandler. It runs up to four transactions at once, and the tasks
// that arrive meanwhile share the next. So give Work a Concurrency of some hundreds.
//
// The handler's context has no values, and ends when those of all its tasks have.
func (in *Inbox) BatchWorker(handle BatchHandler) func(context.Context, *delaydv1.Task) error {
	apply := in.together(recovering(handle))
	batches := merge.Batcher[string, Message, error]{Send: func(ctx context.Context, _ string, messages []Message) ([]error, error) {
		failed, verdicts := apply(ctx, messages), make([]error, len(messages))
		for i, m := range messages {
			verdicts[i] = failed[m.Key]
		}
		return verdicts, nil
	}}
	return func(ctx context.Context, t *delaydv1.Task) error {
		verdict, err := batches.Do(ctx, t.GetQueue(), messageOfTask(t), len(t.GetPayload()))
		if err != nil {
			return err
		}
		return workerError(verdict)
	}
}

// recovering makes an error of a panic, which in a batch's own goroutine is out of the worker's reach.
func recovering(handle BatchHandler) BatchHandler {
	return func(ctx context.Context, tx *sql.Tx, messages []Message) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
				if len(messages) == 1 {
					slog.Error("a handler panicked", "id", messages[0].TaskID, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
				}
			}
		}()
		return handle(ctx, tx, messages)
	}
}

func messageOfTask(t *delaydv1.Task) Message {
	return Message{
		Key: t.GetKey(), Payload: t.GetPayload(), ContentType: t.GetContentType(),
		Queue: t.GetQueue(), TaskID: t.GetId(),
		Attempt: int(t.GetAttempts()), DueAt: t.GetDueAt().AsTime(), Traceparent: t.GetTraceparent(),
	}
}

func workerError(err error) error {
	switch later, snoozed := errors.AsType[snooze](err); {
	case snoozed:
		return worker.Snooze{For: later.delay, Until: later.until}
	case errors.Is(err, ErrNever):
		return worker.Never{Reason: err}
	default:
		return err
	}
}
