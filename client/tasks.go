package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// Outcome is what a cancel achieved.
type Outcome = delaydv1.CancelOutcome

// The outcomes of a cancel.
const (
	Prevented      = delaydv1.CancelOutcome_PREVENTED       // no callback was sent, and none will be
	MaybeDelivered = delaydv1.CancelOutcome_MAYBE_DELIVERED // an attempt had started
	Delivered      = delaydv1.CancelOutcome_DELIVERED       // the task had succeeded
	NotScheduled   = delaydv1.CancelOutcome_NOT_SCHEDULED   // with AllowMissing: there was no such task
)

// ScheduleOption sets an optional part of a task.
type ScheduleOption func(*scheduleOptions)

type scheduleOptions struct {
	contentType string
	ifExists    delaydv1.ScheduleTaskRequest_IfExists
}

// FailIfExists makes the schedule of an id that exists fail with ErrTaskExists.
func FailIfExists() ScheduleOption {
	return func(o *scheduleOptions) { o.ifExists = delaydv1.ScheduleTaskRequest_FAIL }
}

// ReplaceIfExists arms an id that exists again, from any state, with a new key.
// The reply's Replaced is what a cancel of the old key would have answered.
func ReplaceIfExists() ScheduleOption {
	return func(o *scheduleOptions) { o.ifExists = delaydv1.ScheduleTaskRequest_REPLACE }
}

// ContentType names the payload's media type. The default is application/json.
func ContentType(mediaType string) ScheduleOption {
	return func(o *scheduleOptions) { o.contentType = mediaType }
}

// CancelOption varies a cancel or an erasure.
type CancelOption func(*cancelGroup)

// cancelGroup is what the cancels in one batch have in common.
type cancelGroup struct {
	queue        string
	allowMissing bool
}

func groupOf(queue string, opts []CancelOption) cancelGroup {
	group := cancelGroup{queue: queue}
	for _, set := range opts {
		set(&group)
	}
	return group
}

// AllowMissing makes the cancel of an unknown id succeed, and stop a schedule
// of that id that arrives later.
func AllowMissing() CancelOption {
	return func(g *cancelGroup) { g.allowMissing = true }
}

// Schedule asks for a callback with the payload, the delay after this call. An
// id that exists is left as it is and Created is false, as it may also be after
// a retry. The callback continues ctx's OpenTelemetry trace.
func (c *Client) Schedule(ctx context.Context, queue, id string, delay time.Duration, payload []byte, opts ...ScheduleOption) (*delaydv1.ScheduleTaskResponse, error) {
	return c.schedule(ctx, queue, id, when{delay: delay}, payload, opts)
}

// ScheduleAt is Schedule with a time.
func (c *Client) ScheduleAt(ctx context.Context, queue, id string, at time.Time, payload []byte, opts ...ScheduleOption) (*delaydv1.ScheduleTaskResponse, error) {
	return c.schedule(ctx, queue, id, when{at: timestamppb.New(at)}, payload, opts)
}

// Reschedule moves a waiting task to the delay after this call. Its tries share
// a request id, so it is applied once, and a late one cannot undo a later call.
func (c *Client) Reschedule(ctx context.Context, queue, id string, delay time.Duration) (*delaydv1.Task, error) {
	return c.reschedule(ctx, queue, id, when{delay: delay})
}

// RescheduleAt is Reschedule with a time.
func (c *Client) RescheduleAt(ctx context.Context, queue, id string, at time.Time) (*delaydv1.Task, error) {
	return c.reschedule(ctx, queue, id, when{at: timestamppb.New(at)})
}

// Postpone adds to the time that a waiting task has, once, however many tries it takes.
func (c *Client) Postpone(ctx context.Context, queue, id string, by time.Duration) (*delaydv1.Task, error) {
	return c.reschedule(ctx, queue, id, when{by: durationpb.New(by)})
}

// Replay tries a DEAD task again, with the same key and a new retry budget. Its
// tries share a request id, so a task that dies again meanwhile stays DEAD.
func (c *Client) Replay(ctx context.Context, queue, id string) (*delaydv1.Task, error) {
	if err := check(queue, task.Spec{ID: id}); err != nil {
		return nil, err
	}
	request := &delaydv1.ReplayTaskRequest{Queue: queue, Id: id, RequestId: rand.Text()}
	return retry(ctx, c.timeout, func(ctx context.Context, _ time.Duration) (*delaydv1.Task, error) {
		return c.tasks.ReplayTask(ctx, request, promptly{})
	})
}

// Cancel cancels a task, and says whether that came in time. Repeating it gives the same outcome.
func (c *Client) Cancel(ctx context.Context, queue, id string, opts ...CancelOption) (Outcome, error) {
	if err := check(queue, task.Spec{ID: id}); err != nil {
		return 0, err
	}
	group := groupOf(queue, opts)
	return retry(ctx, c.timeout, func(ctx context.Context, _ time.Duration) (Outcome, error) {
		result, err := c.cancels.do(ctx, group, id, 0)
		if err != nil {
			return 0, err
		}
		return result.GetOutcome(), itemError(result.GetError())
	})
}

// Erase cancels a task unless it has succeeded, and removes its payload and every reply and error text.
// It cannot be undone. Repeating it gives the same outcome, which is that of a cancel.
func (c *Client) Erase(ctx context.Context, queue, id string, opts ...CancelOption) (Outcome, error) {
	if err := check(queue, task.Spec{ID: id}); err != nil {
		return 0, err
	}
	request := &delaydv1.EraseTaskRequest{Queue: queue, Id: id, AllowMissing: groupOf(queue, opts).allowMissing}
	return retry(ctx, c.timeout, func(ctx context.Context, _ time.Duration) (Outcome, error) {
		reply, err := c.tasks.EraseTask(ctx, request, promptly{})
		return reply.GetOutcome(), err
	})
}

// when is a time, an amount to add, or else a delay.
type when struct {
	by    *durationpb.Duration
	at    *timestamppb.Timestamp
	delay time.Duration
}

// remaining returns what is left of the delay. A retry sends that, so that it
// aims at the same instant as the first try and does not push the deadline back.
func (w when) remaining(elapsed time.Duration) *durationpb.Duration {
	switch {
	case w.at != nil || w.by != nil:
		return nil
	case w.delay < 0: // for the server to refuse
		return durationpb.New(w.delay)
	default:
		return durationpb.New(max(w.delay-elapsed, 0))
	}
}

func (c *Client) schedule(ctx context.Context, queue, id string, due when, payload []byte, opts []ScheduleOption) (*delaydv1.ScheduleTaskResponse, error) {
	var o scheduleOptions
	for _, set := range opts {
		set(&o)
	}
	if err := check(queue, task.Spec{ID: id, Payload: payload, ContentType: o.contentType}); err != nil {
		return nil, err
	}
	payload = bytes.Clone(payload) // a batch can outlive a caller that gives up
	batches := &c.schedules
	if o.ifExists == delaydv1.ScheduleTaskRequest_REPLACE {
		batches = &c.replaces
	}
	requestID, trace := rand.Text(), propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	return retry(ctx, c.timeout, func(ctx context.Context, elapsed time.Duration) (*delaydv1.ScheduleTaskResponse, error) {
		result, err := batches.do(ctx, queue, &delaydv1.ScheduleTaskRequest{
			Id: id, RequestId: requestID, Delay: due.remaining(elapsed), DueAt: due.at, IfExists: o.ifExists,
			Payload: payload, ContentType: o.contentType, Traceparent: trace.Get("traceparent"),
		}, len(payload))
		if err != nil {
			return nil, err
		}
		return &delaydv1.ScheduleTaskResponse{Task: result.GetTask(), Created: result.GetCreated(), Replaced: result.Replaced}, itemError(result.GetError())
	})
}

func (c *Client) reschedule(ctx context.Context, queue, id string, due when) (*delaydv1.Task, error) {
	if err := check(queue, task.Spec{ID: id}); err != nil {
		return nil, err
	}
	requestID := rand.Text()
	return retry(ctx, c.timeout, func(ctx context.Context, elapsed time.Duration) (*delaydv1.Task, error) {
		result, err := c.reschedules.do(ctx, queue, &delaydv1.RescheduleTaskRequest{
			Id: id, RequestId: requestID, Delay: due.remaining(elapsed), DueAt: due.at, By: due.by,
		}, 0)
		if err != nil {
			return nil, err
		}
		return result.GetTask(), itemError(result.GetError())
	})
}

func (c *Client) sendSchedules(ctx context.Context, queue string, items []*delaydv1.ScheduleTaskRequest) ([]*delaydv1.BatchScheduleTasksResponse_Result, error) {
	reply, err := c.tasks.BatchScheduleTasks(ctx, &delaydv1.BatchScheduleTasksRequest{Queue: queue, Tasks: items}, promptly{})
	return reply.GetResults(), err
}

func (c *Client) sendReschedules(ctx context.Context, queue string, items []*delaydv1.RescheduleTaskRequest) ([]*delaydv1.BatchRescheduleTasksResponse_Result, error) {
	reply, err := c.tasks.BatchRescheduleTasks(ctx, &delaydv1.BatchRescheduleTasksRequest{Queue: queue, Tasks: items}, promptly{})
	return reply.GetResults(), err
}

func (c *Client) sendCancels(ctx context.Context, group cancelGroup, ids []string) ([]*delaydv1.BatchCancelTasksResponse_Result, error) {
	reply, err := c.tasks.BatchCancelTasks(ctx,
		&delaydv1.BatchCancelTasksRequest{Queue: group.queue, Ids: ids, AllowMissing: group.allowMissing}, promptly{})
	return reply.GetResults(), err
}
