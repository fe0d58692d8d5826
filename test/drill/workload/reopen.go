package workload

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/outbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
	"github.com/delayd/delayd/test/drill/history"
)

// newDeadline is near enough, now and then, for both keys to have an attempt under way.
func (o *order) newDeadline() history.Time {
	return wholeMillis(history.Now().Add(o.upTo(time.Second)))
}

// reopen replaces an order's task, which it may cancel before or after. Some
// callers then send the replace again, as a slow retry would.
func (o *order) reopen(ctx context.Context) {
	if o.chance(30) {
		o.cancel(ctx)
	}
	due := o.newDeadline()
	o.replace(ctx, due)
	if o.chance(30) {
		sleepUntil(ctx, due.Add(-o.upTo(100*time.Millisecond)))
		o.cancel(ctx)
	}
	if o.chance(30) {
		o.replace(ctx, due)
	}
}

// replace is the same request each time.
func (o *order) replace(ctx context.Context, due history.Time) {
	asked := history.Call{Op: history.Replace, Request: "replace", Due: due}
	o.call(ctx, asked, callTries, func(ctx context.Context, n node, call *history.Call) (*delaydv1.Task, error) {
		reply, err := n.ScheduleTask(ctx, &delaydv1.ScheduleTaskRequest{
			Queue: o.queue, Id: o.id, DueAt: timestamppb.New(due.Time()), Payload: o.payload(history.Replacement),
			IfExists: delaydv1.ScheduleTaskRequest_REPLACE, RequestId: asked.Request,
		})
		call.Created, call.Outcome = reply.GetCreated(), task.Outcome(reply.GetReplaced())
		return reply.GetTask(), err
	})
}

// reopenByOutbox writes a replace alone, or hard on the heels of a cancel, or just ahead of one.
func (o *order) reopenByOutbox(ctx context.Context) {
	kind, due := o.random.IntN(100), o.newDeadline()
	cancelAfter := kind >= 60
	if cancelAfter {
		due = due.Add(task.Day) // so that it is left unfinished if the rows take effect in the wrong order
	} else if kind >= 20 {
		o.cancelByOutbox(ctx, 1)
	}
	o.transact(ctx, history.Replace, due, func(tx outbox.Tx) error {
		return outbox.ReplaceAt(ctx, tx, o.queue, o.id, due.Time(), o.payload(history.Replacement))
	})
	if cancelAfter {
		o.cancelByOutbox(ctx, 4*callTries)
	}
}
