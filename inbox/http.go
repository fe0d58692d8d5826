package inbox

import (
	"context"
	"errors"
	"io"
	"net/http"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/delayd/delayd/internal/task"
)

// Handler returns the endpoint for a queue with an HTTP target. It answers 204
// once the message has taken effect, now or before. The text of a handler's
// error is the reply, which delayd keeps in the task's history.
func (in *Inbox) Handler(handle Handler) http.Handler {
	return in.VerifyOnly(func(ctx context.Context, m Message) error { return in.once(ctx, m, handle) })
}

// VerifyOnly is Handler without the transaction, so handle sees every
// duplicate. It is for an effect outside the database that is safe to repeat,
// such as a call that passes on m.Key as its own idempotency key.
func (in *Inbox) VerifyOnly(handle func(ctx context.Context, m Message) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		payload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, task.MaxPayload))
		if err != nil {
			http.Error(w, "inbox: read a payload of at most 256 KiB: "+err.Error(), http.StatusBadRequest)
			return
		}
		if err = in.verify(r.Header, payload, (*webhooks.Webhook).Verify); err == nil {
			err = handle(r.Context(), messageOf(r.Header, payload))
		}
		reply(w, err)
	})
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
