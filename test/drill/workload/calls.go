package workload

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/outbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
	"github.com/delayd/delayd/test/drill/history"
)

const (
	callTimeout = 2 * time.Second
	// callTries outlasts any one fault.
	callTries = 30
)

// again paces the tries of one call, and reports whether to make this one.
// After each round of the nodes it pauses.
func (w *Workload) again(ctx context.Context, try int) bool {
	if try > 0 && try%len(w.nodes) == 0 {
		sleepUntil(ctx, history.Now().Add(time.Second))
	}
	return try < callTries && ctx.Err() == nil
}

func replyOf(err error) history.Reply {
	switch status.Code(err) {
	case codes.OK:
		return history.OK
	case codes.NotFound:
		return history.NotFound
	case codes.FailedPrecondition:
		return history.WrongState
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.ResourceExhausted:
		return history.NoReply
	default:
		return history.Unexpected
	}
}

func (o *order) record(call history.Call, shown *delaydv1.Task, err error) {
	if call.Returned = history.Now(); call.Reply == "" {
		call.Reply = replyOf(err)
	}
	if call.Reply == history.Unexpected {
		call.Error = err.Error()
	}
	call.Row = history.Row{Key: shown.GetKey(), State: task.State(shown.GetState()), Attempts: int(shown.GetAttempts())}
	if due := shown.GetDueAt(); due != nil {
		call.Row.DueAt = history.Time(due.AsTime().UnixMicro())
	}
	o.Update(o.queue, o.id, func(t *history.Task) { t.Calls, t.Bad = append(t.Calls, call), o.script.bad() })
}

// call tries one node after another until one replies, and records every try.
func (o *order) call(ctx context.Context, asked history.Call, tries int, send func(context.Context, node, *history.Call) (*delaydv1.Task, error)) {
	for try := 0; try < tries && o.again(ctx, try); try++ {
		o.node++
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		call := asked
		call.Sent = history.Now()
		shown, err := send(bounded, o.nodes[o.node%len(o.nodes)], &call)
		cancel()
		if o.record(call, shown, err); replyOf(err) != history.NoReply {
			return
		}
	}
}

func (o *order) request() *delaydv1.ScheduleTaskRequest {
	return &delaydv1.ScheduleTaskRequest{Queue: o.queue, Id: o.id, DueAt: timestamppb.New(o.due.Time()), Payload: o.payload(history.Original)}
}

func (o *order) schedule(ctx context.Context, byDelay bool, requestID string) {
	o.call(ctx, history.Call{Op: history.Schedule, Request: requestID}, callTries, func(ctx context.Context, n node, call *history.Call) (*delaydv1.Task, error) {
		request := o.request()
		request.RequestId = requestID
		if call.Due = o.due; byDelay {
			request.DueAt, request.Delay, call.Due = nil, durationpb.New(o.delay), wholeMillis(call.Sent.Add(o.delay))
		}
		reply, err := n.ScheduleTask(ctx, request)
		if call.Created = reply.GetCreated(); reply.GetTask().GetDueAt() != nil {
			o.due = history.Time(reply.Task.DueAt.AsTime().UnixMicro())
		}
		return reply.GetTask(), err
	})
}

// scheduleAll takes orders of one queue.
func (w *Workload) scheduleAll(ctx context.Context, orders []*order) {
	for try := 0; len(orders) > 0 && w.again(ctx, try); try++ {
		request := &delaydv1.BatchScheduleTasksRequest{Queue: orders[0].queue}
		for _, o := range orders {
			request.Tasks = append(request.Tasks, o.request())
		}
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		sent := history.Now()
		reply, callErr := w.nodes[(orders[0].node+try)%len(w.nodes)].BatchScheduleTasks(bounded, request)
		cancel()
		var open []*order
		for i, o := range orders {
			var result *delaydv1.BatchScheduleTasksResponse_Result
			err := callErr
			if err == nil {
				result = reply.Results[i]
				err = status.Error(codes.Code(result.GetError().GetCode()), result.GetError().GetMessage())
			}
			o.record(history.Call{Op: history.Schedule, Sent: sent, Due: o.due, Created: result.GetCreated()}, result.GetTask(), err)
			if replyOf(err) == history.NoReply {
				open = append(open, o)
			}
		}
		orders = open
	}
}

func (o *order) cancel(ctx context.Context) {
	o.call(ctx, history.Call{Op: history.Cancel}, callTries, func(ctx context.Context, n node, call *history.Call) (*delaydv1.Task, error) {
		reply, err := n.CancelTask(ctx, &delaydv1.CancelTaskRequest{Queue: o.queue, Id: o.id, AllowMissing: true})
		call.Outcome = task.Outcome(reply.GetOutcome())
		return reply.GetTask(), err
	})
}

func (o *order) reschedule(ctx context.Context, requestID string, due history.Time, tries int) {
	asked := history.Call{Op: history.Reschedule, Request: requestID, Due: due}
	o.call(ctx, asked, tries, func(ctx context.Context, n node, _ *history.Call) (*delaydv1.Task, error) {
		return n.RescheduleTask(ctx, &delaydv1.RescheduleTaskRequest{Queue: o.queue, Id: o.id, DueAt: timestamppb.New(due.Time()), RequestId: requestID})
	})
}

// replay is the same request each time.
func (o *order) replay(ctx context.Context) {
	asked := history.Call{Op: history.Replay, Request: "replay"}
	o.call(ctx, asked, callTries, func(ctx context.Context, n node, _ *history.Call) (*delaydv1.Task, error) {
		return n.ReplayTask(ctx, &delaydv1.ReplayTaskRequest{Queue: o.queue, Id: o.id, RequestId: asked.Request})
	})
}

func (o *order) get(ctx context.Context) {
	o.call(ctx, history.Call{Op: history.Get}, 1, func(ctx context.Context, n node, _ *history.Call) (*delaydv1.Task, error) {
		return n.GetTask(ctx, &delaydv1.GetTaskRequest{Queue: o.queue, Id: o.id})
	})
}

// throughOutbox is the life of an order that never calls the API.
func (o *order) throughOutbox(ctx context.Context) {
	kind, soon := o.random.IntN(100), o.due
	// Only its cancel can end such a task, so a cancel that the relay loses leaves it unfinished.
	farOff := kind < 15
	if farOff {
		o.due = o.due.Add(task.Day)
	}
	if o.transact(ctx, history.Schedule, o.due, func(tx outbox.Tx) error {
		return outbox.ScheduleAt(ctx, tx, o.queue, o.id, o.due.Time(), o.payload(history.Original))
	}) == history.RolledBack {
		return
	}
	sleepUntil(ctx, soon.Add(-o.upTo(500*time.Millisecond)))
	switch later := o.due.Add(o.upTo(3 * time.Second)); {
	case farOff:
		o.cancelByOutbox(ctx, 4*callTries)
	case kind < 35:
		o.cancelByOutbox(ctx, 1)
	case kind < 70:
		o.reopenByOutbox(ctx)
	case kind < 85:
		o.moveByOutbox(ctx, later)
	}
}

func (o *order) moveByOutbox(ctx context.Context, due history.Time) {
	o.transact(ctx, history.Reschedule, due, func(tx outbox.Tx) error { return outbox.RescheduleAt(ctx, tx, o.queue, o.id, due.Time()) })
}

func (o *order) cancelByOutbox(ctx context.Context, tries int) {
	cancel := func(tx outbox.Tx) error { return outbox.Cancel(ctx, tx, o.queue, o.id) }
	for try := 1; o.transact(ctx, history.Cancel, 0, cancel) != history.Committed && try < tries; try++ {
		sleepUntil(ctx, history.Now().Add(time.Second))
	}
}

// transact writes to the outbox, and rolls one transaction in ten back.
func (o *order) transact(ctx context.Context, op history.Op, due history.Time, write func(outbox.Tx) error) history.Reply {
	call := history.Call{Op: op, Outbox: true, Sent: history.Now(), Due: due, Reply: history.RolledBack}
	rollBack := o.chance(10)
	if tx, err := o.db.BeginTx(ctx, nil); err == nil {
		defer tx.Rollback()
		var marked outbox.Tx = tx
		if o.postgres {
			marked = outbox.Postgres(tx)
		}
		if write(marked) == nil && !rollBack {
			if call.Reply = history.NoReply; tx.Commit() == nil {
				call.Reply = history.Committed
			}
		}
	}
	o.record(call, nil, nil)
	return call.Reply
}
