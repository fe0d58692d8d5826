package inbox

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// CallbackService returns the receiver for a queue with a gRPC target, to register with a server.
// It takes a batch too, whose messages it handles in turn, each in a transaction of its own.
func (in *Inbox) CallbackService(handle Handler) delaydv1.CallbackServiceServer {
	return callbackService{inbox: in, apply: in.singly(handle)}
}

// BatchCallbackService is CallbackService with one transaction for a whole batch.
func (in *Inbox) BatchCallbackService(handle BatchHandler) delaydv1.CallbackServiceServer {
	return callbackService{inbox: in, apply: in.together(handle)}
}

// ReceiveGRPC is the whole body of a Deliver method of your own. A queue with max_batch needs DeliverBatch: see CallbackService.
func (in *Inbox) ReceiveGRPC(ctx context.Context, r *delaydv1.DeliverRequest, handle Handler) (*delaydv1.DeliverResponse, error) {
	return in.CallbackService(handle).Deliver(ctx, r)
}

type callbackService struct {
	delaydv1.UnimplementedCallbackServiceServer
	inbox *Inbox
	apply applyFunc
}

func (s callbackService) Deliver(ctx context.Context, r *delaydv1.DeliverRequest) (*delaydv1.DeliverResponse, error) {
	messages, err := s.verified(r)
	if err != nil {
		return nil, err
	}
	err = s.apply(ctx, messages)[r.GetKey()]

	response := &delaydv1.DeliverResponse{}
	switch later, snoozed := errors.AsType[snooze](err); {
	case snoozed && later.until.IsZero():
		response.Verdict = &delaydv1.DeliverResponse_SnoozeFor{SnoozeFor: durationpb.New(later.delay)}
	case snoozed:
		response.Verdict = &delaydv1.DeliverResponse_SnoozeUntil{SnoozeUntil: timestamppb.New(later.until)}
	case errors.Is(err, ErrNever):
		response.Verdict = &delaydv1.DeliverResponse_Never{Never: strings.ToValidUTF8(err.Error(), "\uFFFD")}
	case err != nil:
		return nil, err
	}
	return response, nil
}

// DeliverBatch gives no result for a message whose error is the status of an outage, so that it costs no retry.
func (s callbackService) DeliverBatch(ctx context.Context, r *delaydv1.DeliverBatchRequest) (*delaydv1.DeliverBatchResponse, error) {
	if len(r.GetTasks()) > task.MaxBatch {
		return nil, status.Error(codes.InvalidArgument, "inbox: a batch has at most 1,000 tasks")
	}
	messages, err := s.verified(r.GetTasks()...)
	if err != nil {
		return nil, err
	}
	failed, response := s.apply(ctx, messages), &delaydv1.DeliverBatchResponse{}
	var outage error
	for _, m := range messages {
		if err := failed[m.Key]; isOutage(err) {
			outage = err
		} else {
			response.Results = append(response.Results, grpcResult(m.Key, err))
		}
	}
	if outage != nil && len(response.Results) == 0 {
		return nil, outage
	}
	return response, nil
}

func isOutage(err error) bool {
	outages := []codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted}
	return slices.Contains(outages, status.Code(err)) && !errors.Is(err, ErrNever) && !errors.Is(err, ErrSnoozed)
}

func grpcResult(key string, err error) *delaydv1.DeliverBatchResponse_Result {
	result := &delaydv1.DeliverBatchResponse_Result{Key: key}
	switch later, snoozed := errors.AsType[snooze](err); {
	case snoozed && later.until.IsZero():
		result.SnoozeFor = durationpb.New(later.delay)
	case snoozed:
		result.SnoozeUntil = timestamppb.New(later.until)
	case err != nil:
		result.Error, result.Never = new(task.Excerpt(err.Error())), errors.Is(err, ErrNever)
	}
	return result
}

// verified returns the messages, if every one of them is signed.
func (s callbackService) verified(requests ...*delaydv1.DeliverRequest) ([]Message, error) {
	messages, signed := make([]Message, len(requests)), http.Header{}
	for i, r := range requests {
		signed.Set(webhooks.HeaderWebhookID, r.GetKey())
		signed.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(r.GetTimestamp(), 10))
		signed.Set(webhooks.HeaderWebhookSignature, r.GetSignature())
		if err := s.inbox.verify(signed, r.GetPayload(), (*webhooks.Webhook).Verify); err != nil {
			return nil, status.Error(codes.Unauthenticated, err.Error())
		}
		messages[i] = Message{
			Key: r.GetKey(), Payload: r.GetPayload(), ContentType: r.GetContentType(),
			Queue: r.GetQueue(), TaskID: r.GetTaskId(),
			Attempt: int(r.GetAttempt()), DueAt: r.GetDueAt().AsTime(), Traceparent: r.GetTraceparent(),
		}
	}
	return messages, nil
}
