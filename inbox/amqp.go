package inbox

import (
	"context"
	"net/http"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// ReceiveAMQP applies a broker's message once, given its headers and body.
// Acknowledge it on nil, reject it on ErrNever or ErrUnverified, and otherwise
// have it delivered again after a pause: the task succeeded when the broker took
// the message, so delayd does not see the error.
//
// A message may wait in the broker for long, so its signature may be of any age.
func (in *Inbox) ReceiveAMQP(ctx context.Context, headers map[string]any, body []byte, handle Handler) error {
	header := http.Header{}
	for name, value := range headers {
		if text, ok := value.(string); ok {
			header.Set(name, text)
		}
	}
	if err := in.verify(header, body, (*webhooks.Webhook).VerifyIgnoringTimestamp); err != nil {
		return err
	}
	return in.once(ctx, messageOf(header, body), handle)
}
