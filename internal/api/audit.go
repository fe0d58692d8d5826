package api

import (
	"cmp"
	"context"
	"path"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/upkeep/audit"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// Audit is the interceptor that keeps the audit trail. It writes an event before
// the change and confirms it afterwards, so a crash in between leaves it unconfirmed.
func (s *Service) Audit(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if !access.IsAudited(info.FullMethod) {
		return handler(ctx, request)
	}
	name := access.QueueOf(request)
	preview, canPreview := request.(interface{ GetDryRun() bool })
	if canPreview && preview.GetDryRun() || task.CheckQueueName("", name) != nil {
		return handler(ctx, request)
	}
	before, err := s.queueOrNil(ctx, name)
	if err != nil {
		return nil, err
	}
	detail, outcome, err := s.describeCall(ctx, request.(proto.Message), name, before)
	if err != nil {
		return nil, err
	}
	token, err := s.trail().Begin(ctx, audit.Event{Actor: actor(ctx), Action: path.Base(info.FullMethod), Queue: name, Detail: detail})
	if err != nil {
		return nil, err
	}

	reply, err := handler(ctx, request)
	// If these writes fail the event stays unconfirmed, and the caller is still told how its call went.
	ctx = context.WithoutCancel(ctx)
	changed := mayHaveChanged(err)
	if err == nil {
		detail, changed = outcome(ctx, reply)
	}
	if !changed {
		_ = s.trail().Withdraw(ctx, token)
	} else if err == nil {
		_ = s.trail().Confirm(ctx, token, detail)
	}
	return reply, err
}

// describer says what a call came to, given its reply.
type describer func(ctx context.Context, reply any) (detail string, changed bool)

func (s *Service) describeCall(ctx context.Context, request proto.Message, name string, before *queue.Queue) (asked string, outcome describer, err error) {
	if call, ok := request.(scheduleCall); ok {
		return s.describeScheduleCall(ctx, call, before)
	}
	asked = describeRequest(request, before)
	return asked, func(ctx context.Context, reply any) (string, bool) {
		return s.describeReply(ctx, asked, before, name, reply)
	}, nil
}

func mayHaveChanged(err error) bool {
	reason := task.ReasonOf(err)
	return reason == "" || reason == task.Overloaded || reason == task.StoreUnavailable || reason == task.Internal
}

func (s *Service) queueOrNil(ctx context.Context, name string) (*queue.Queue, error) {
	q, err := s.Store.Queue(ctx, name)
	if task.ReasonOf(err) == task.QueueNotFound {
		return nil, nil
	}
	return q, err
}

// describeReply says what a call came to, given what was asked for.
func (s *Service) describeReply(ctx context.Context, asked string, before *queue.Queue, name string, reply any) (detail string, changed bool) {
	switch reply := reply.(type) {
	case *delaydv1.Operation:
		return describeOperation(reply), true
	case *delaydv1.DeleteQueueResponse:
		return joinDetail(asked, describeChange(before, nil)), true
	case *delaydv1.Queue:
		after, err := s.Store.Queue(ctx, name)
		if err != nil {
			return asked, true
		}
		detail = describeChange(before, after)
		return cmp.Or(detail, asked), detail != "" || before.UpdatedAt != after.UpdatedAt
	}
	return asked, true
}

// ListAuditEvents implements TaskService.
func (s *Service) ListAuditEvents(ctx context.Context, r *delaydv1.ListAuditEventsRequest) (*delaydv1.ListAuditEventsResponse, error) {
	size, err := pageSizeFrom(r.PageSize)
	if err != nil {
		return nil, err
	}
	filter := audit.Filter{Prefixes: access.Prefixes(ctx), Contains: strings.TrimSpace(r.Contains)}
	if r.Queue != "" && r.Queue != AllQueues {
		filter.Queue = r.Queue
		if err := task.CheckQueueName("queue", r.Queue); err != nil {
			return nil, err
		}
	}
	if r.PageToken != "" {
		filter.Before, err = strconv.ParseInt(r.PageToken, 10, 64)
		if err != nil || filter.Before <= 0 {
			return nil, errPageToken
		}
	}
	events, err := s.trail().List(ctx, filter, size+1)
	if err != nil {
		return nil, err
	}
	reply := &delaydv1.ListAuditEventsResponse{}
	if len(events) > size {
		events, reply.NextPageToken = events[:size], strconv.FormatInt(events[size-1].Num, 10)
	}
	for _, e := range events {
		reply.Events = append(reply.Events, &delaydv1.AuditEvent{
			Time: timestampOf(e.At), Actor: e.Actor, Action: e.Action, Queue: e.Queue, Detail: e.Detail, Unconfirmed: !e.Confirmed,
		})
	}
	return reply, nil
}
