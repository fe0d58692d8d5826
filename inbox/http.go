package inbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/task/batch"
)

// Handler returns the endpoint for a queue with an HTTP target. It answers 204
// once the message has taken effect, now or before. The text of a handler's
// error is the reply, which delayd keeps in the task's history.
//
// It takes a batch too, whose messages it handles in turn, each in a transaction of its own.
func (in *Inbox) Handler(handle Handler) http.Handler { return in.endpoint(in.singly(handle)) }

// BatchHandler is Handler with one transaction for a whole batch. On a queue without max_batch, each batch is of one.
func (in *Inbox) BatchHandler(handle BatchHandler) http.Handler {
	return in.endpoint(in.together(handle))
}

// VerifyOnly is Handler without the transaction, so handle sees every
// duplicate. It is for an effect outside the database that is safe to repeat,
// such as a call that passes on m.Key as its own idempotency key.
func (in *Inbox) VerifyOnly(handle func(ctx context.Context, m Message) error) http.Handler {
	return in.endpoint(oneByOne(handle))
}

func (in *Inbox) endpoint(apply applyFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := batch.ReadBody(w, r)
		if err != nil {
			http.Error(w, "inbox: "+err.Error(), http.StatusBadRequest)
			return
		}
		if err := in.verify(r.Header, body, (*webhooks.Webhook).Verify); err != nil {
			reply(w, err)
			return
		}
		if !batch.Is(r) {
			m := messageOf(r.Header, body)
			reply(w, apply(r.Context(), []Message{m})[m.Key])
			return
		}
		messages, err := messagesOf(r.Header, body)
		if err != nil {
			http.Error(w, "inbox: "+err.Error(), http.StatusBadRequest)
			return
		}
		failed, results := apply(r.Context(), messages), make([]batch.Result, len(messages))
		for i, m := range messages {
			results[i] = httpResult(m.Key, failed[m.Key])
		}
		batch.Reply(w, results)
	})
}

func messagesOf(header http.Header, body []byte) ([]Message, error) {
	tasks, err := batch.Decode(body)
	if err != nil {
		return nil, err
	}
	queue, messages := header.Get("Delayd-Queue"), make([]Message, len(tasks))
	for i, t := range tasks {
		if !isKey(t.Key) {
			return nil, fmt.Errorf("tasks[%d].key must be 1 to %d bytes long", i, columnSize)
		}
		messages[i] = Message{
			Key: t.Key, Payload: t.Bytes(), ContentType: t.ContentType, Queue: queue, TaskID: t.ID,
			Attempt: t.Attempt, DueAt: t.DueAt, Traceparent: t.Traceparent,
		}
	}
	return messages, nil
}

func httpResult(key string, err error) batch.Result {
	result := batch.Result{Key: key}
	switch later, snoozed := errors.AsType[snooze](err); {
	case snoozed && later.until.IsZero():
		result.SnoozeFor = later.header()
	case snoozed:
		result.SnoozeUntil = later.header()
	case err != nil:
		result.Error, result.Never = new(task.Excerpt(err.Error())), errors.Is(err, ErrNever)
	}
	return result
}

func reply(w http.ResponseWriter, err error) {
	later, snoozed := errors.AsType[snooze](err)
	switch {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case snoozed:
		// Not a 2xx: if a proxy dropped the header, that would pass for done.
		w.Header().Set("Delayd-Snooze", later.header())
		http.Error(w, err.Error(), http.StatusTooEarly)
	case errors.Is(err, ErrNever):
		w.Header().Set("Delayd-Retry", "never")
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	case errors.Is(err, ErrUnverified):
		http.Error(w, err.Error(), http.StatusUnauthorized)
	default:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
