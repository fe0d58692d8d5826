// Package queue is what a queue is: its settings, with their defaults, checks and masks. It does no I/O.
package queue

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// Queue is a named set of tasks with one target.
type Queue struct {
	Num  task.QueueNum
	Name string
	Settings
	Paused    bool
	Version   int64 // counts the changes to Settings
	CreatedAt task.Millis
	UpdatedAt task.Millis
	// Unsupported says why this node must leave the queue alone, or is "". The
	// Settings of such a queue, which a later version wrote, are not to be acted on.
	Unsupported string
}

// Decode sets Settings from their stored form, or else Unsupported. It keeps no
// part of settings that it does not wholly understand, lest they be taken for the whole.
func (q *Queue) Decode(stored []byte) {
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&q.Settings); err != nil {
		q.Settings = Settings{Retention: task.MaxDelay} // a retention of 0 would delete every finished task
		q.Unsupported = "this version of delayd does not understand its settings (" + err.Error() + ")"
	}
}

// CheckSupported refuses to show or replace settings that this node does not understand.
func (q *Queue) CheckSupported() error {
	if q.Unsupported == "" {
		return nil
	}
	return task.Refuse(task.QueueUnsupported, "queue %q: %s; use a node of the version that wrote them, or upgrade this one", q.Name, q.Unsupported)
}

// Settings is what PutQueue sets. The JSON form is stored.
type Settings struct {
	HTTP           *HTTPTarget   `json:"http,omitempty"`
	GRPC           *GRPCTarget   `json:"grpc,omitempty"`
	AMQP           *AMQPTarget   `json:"amqp,omitempty"`
	SigningSecrets []string      `json:"signing_secrets,omitempty"`
	Timeout        time.Duration `json:"timeout_ns"`
	Retry          task.Retry    `json:"retry"`
	MaxConcurrency int           `json:"max_concurrency"`
	MaxRate        float64       `json:"max_rate,omitempty"`
	Retention      time.Duration `json:"retention_ns"`
	DisableHold    bool          `json:"disable_hold,omitempty"`
}

// HTTPTarget delivers by a POST.
type HTTPTarget struct {
	URL         string            `json:"url"`
	Headers     map[string]string `json:"headers,omitempty"`
	SuccessWhen *SuccessWhen      `json:"success_when,omitempty"`
}

// SuccessWhen is what a reply must hold to count as a success: a JSON field, or else a whole body.
type SuccessWhen struct {
	Field  string          `json:"field,omitempty"`
	Equals json.RawMessage `json:"equals,omitempty"`
	Body   string          `json:"body,omitempty"` // with no white space around it
}

// GRPCTarget delivers by calling CallbackService.
type GRPCTarget struct {
	Address string `json:"address"`
	TLS     bool   `json:"tls,omitempty"`
}

// AMQPTarget delivers by publishing a message.
type AMQPTarget struct {
	URL        string `json:"url"`
	Exchange   string `json:"exchange,omitempty"`
	RoutingKey string `json:"routing_key,omitempty"`
}

// Lease returns how long a claim on one of the queue's tasks lasts.
func (s *Settings) Lease() time.Duration { return s.Timeout + task.LeaseMargin }
