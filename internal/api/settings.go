package api

import (
	"encoding/json"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// settingsFrom trims what is usually pasted: URLs, secrets and header values.
func settingsFrom(q *delaydv1.Queue) (queue.Settings, error) {
	s := queue.Settings{
		Timeout: q.Timeout.AsDuration(),
		Retry: task.Retry{
			MaxAttempts: int(q.Retry.GetMaxAttempts()),
			MinBackoff:  q.Retry.GetMinBackoff().AsDuration(), MaxBackoff: q.Retry.GetMaxBackoff().AsDuration(),
		},
		MaxConcurrency: int(q.MaxConcurrency), MaxRate: q.MaxRate, Retention: q.Retention.AsDuration(), DisableHold: q.DisableHold,
	}
	// A zero that was written out must not quietly become the default.
	for field, d := range map[string]*durationpb.Duration{
		"timeout": q.Timeout, "retention": q.Retention, "retry.min_backoff": q.Retry.GetMinBackoff(), "retry.max_backoff": q.Retry.GetMaxBackoff(),
	} {
		if d != nil && d.AsDuration() == 0 {
			return s, task.Invalid(field, "cannot be 0s; give a longer one, or leave it out for the default")
		}
	}
	for _, secret := range q.SigningSecrets {
		s.SigningSecrets = append(s.SigningSecrets, strings.TrimSpace(secret))
	}
	if g := q.Grpc; g != nil {
		s.GRPC = &queue.GRPCTarget{Address: strings.TrimSpace(g.Address), TLS: g.Tls}
	}
	if a := q.Amqp; a != nil {
		s.AMQP = &queue.AMQPTarget{URL: strings.TrimSpace(a.Url), Exchange: a.Exchange, RoutingKey: a.RoutingKey}
	}
	if h := q.Http; h != nil {
		s.HTTP = &queue.HTTPTarget{URL: strings.TrimSpace(h.Url), Headers: map[string]string{}}
		for name, value := range h.Headers {
			s.HTTP.Headers[name] = strings.TrimSpace(value)
		}
		if when := h.SuccessWhen; when != nil {
			equals, err := json.Marshal(when.Equals.AsInterface())
			if err != nil {
				return s, task.Invalid("http.success_when.equals", "%v", err)
			}
			s.HTTP.SuccessWhen = &queue.SuccessWhen{Field: when.Field, Equals: equals}
		}
	}
	return s, nil
}

// queueOf masks the queue's secrets.
func queueOf(q *queue.Queue) *delaydv1.Queue {
	s := q.Masked()
	reply := &delaydv1.Queue{
		Name: q.Name, SigningSecrets: s.SigningSecrets, Timeout: durationpb.New(s.Timeout),
		Retry: &delaydv1.RetryPolicy{
			MaxAttempts: int32(s.Retry.MaxAttempts),
			MinBackoff:  durationpb.New(s.Retry.MinBackoff), MaxBackoff: durationpb.New(s.Retry.MaxBackoff),
		},
		MaxConcurrency: int32(s.MaxConcurrency), MaxRate: s.MaxRate, Retention: durationpb.New(s.Retention), DisableHold: s.DisableHold,
		Paused: q.Paused, CreatedAt: timestampOf(q.CreatedAt), UpdatedAt: timestampOf(q.UpdatedAt),
	}
	if g := s.GRPC; g != nil {
		reply.Grpc = &delaydv1.GrpcTarget{Address: g.Address, Tls: g.TLS}
	}
	if a := s.AMQP; a != nil {
		reply.Amqp = &delaydv1.AmqpTarget{Url: a.URL, Exchange: a.Exchange, RoutingKey: a.RoutingKey}
	}
	if h := s.HTTP; h != nil {
		reply.Http = &delaydv1.HttpTarget{Url: h.URL, Headers: h.Headers}
		if when := h.SuccessWhen; when != nil {
			reply.Http.SuccessWhen = &delaydv1.SuccessWhen{Field: when.Field, Equals: &structpb.Value{}}
			_ = reply.Http.SuccessWhen.Equals.UnmarshalJSON(when.Equals) // it was made from such a value
		}
	}
	return reply
}
