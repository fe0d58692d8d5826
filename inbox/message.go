package inbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// ErrUnverified marks a message that is not a callback signed with one of the secrets.
var ErrUnverified = errors.New("inbox: not a verified callback")

// Message is one task of a callback. The signature may cover only Key and Payload, so take
// from the payload whatever decides the effect.
type Message struct {
	Key         string // the same on every attempt and replay
	Payload     []byte
	ContentType string
	Queue       string
	TaskID      string
	Attempt     int // from 1
	DueAt       time.Time
	Traceparent string
}

// Decode unmarshals a JSON payload. Its error is a Never: no retry would mend it.
func (m Message) Decode(into any) error {
	if err := json.Unmarshal(m.Payload, into); err != nil {
		return Never(fmt.Errorf("payload: %w", err))
	}
	return nil
}

// check is one of the two ways in which the library verifies.
type check func(*webhooks.Webhook, []byte, http.Header) error

func (in *Inbox) verify(header http.Header, payload []byte, signed check) error {
	if !isKey(header.Get(webhooks.HeaderWebhookID)) {
		return fmt.Errorf("%w: Webhook-Id must hold a key of 1 to %d bytes", ErrUnverified, columnSize)
	}
	if in.config.Unsigned {
		return nil
	}
	var err error
	for _, verifier := range in.verifiers {
		if err = signed(verifier, payload, header); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%w: %w; check the queue's signing_secrets and the clocks", ErrUnverified, err)
}

func isKey(key string) bool { return key != "" && len(key) <= columnSize }

func messageOf(header http.Header, payload []byte) Message {
	// These two only inform, so they stay zero if they are missing.
	attempt, _ := strconv.Atoi(header.Get("Delayd-Attempt"))
	dueAt, _ := time.Parse(time.RFC3339, header.Get("Delayd-Due-At"))
	return Message{
		Key: header.Get(webhooks.HeaderWebhookID), Payload: payload, ContentType: header.Get("Content-Type"),
		Queue: header.Get("Delayd-Queue"), TaskID: header.Get("Delayd-Task-Id"),
		Attempt: attempt, DueAt: dueAt, Traceparent: header.Get("Traceparent"),
	}
}
