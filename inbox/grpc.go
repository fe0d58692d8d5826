package inbox

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// ReceiveGRPC is the whole body of a CallbackService's Deliver method.
func (in *Inbox) ReceiveGRPC(ctx context.Context, r *delaydv1.DeliverRequest, handle Handler) (*delaydv1.DeliverResponse, error) {
	signed := http.Header{}
	signed.Set(webhooks.HeaderWebhookID, r.GetKey())
	signed.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(r.GetTimestamp(), 10))
	signed.Set(webhooks.HeaderWebhookSignature, r.GetSignature())
	if err := in.verify(signed, r.GetPayload(), (*webhooks.Webhook).Verify); err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	err := in.once(ctx, Message{
		Key: r.GetKey(), Payload: r.GetPayload(), ContentType: r.GetContentType(),
		Queue: r.GetQueue(), TaskID: r.GetTaskId(),
		Attempt: int(r.GetAttempt()), DueAt: r.GetDueAt().AsTime(), Traceparent: r.GetTraceparent(),
	}, handle)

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
