package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const maxLeaseWait = 30 * time.Second

// LeaseTasks implements TaskService.
func (s *Service) LeaseTasks(ctx context.Context, r *delaydv1.LeaseTasksRequest) (*delaydv1.LeaseTasksResponse, error) {
	wait := r.Wait.AsDuration()
	switch {
	case r.MaxTasks < 0 || r.MaxTasks > task.MaxBatch:
		return nil, task.Refuse(task.LimitExceeded, "max_tasks: is %d; give a value from 1 to 1,000", r.MaxTasks)
	case wait < 0 || wait > maxLeaseWait:
		return nil, task.Refuse(task.LimitExceeded, "wait: is %s; give up to 30s, and ask again when it has passed", task.FormatDuration(wait))
	case s.Lease == nil:
		return nil, task.Refuse(task.NotDispatching, "this node runs with --no-dispatch, and so leases nothing; ask another")
	}
	if err := task.CheckQueueName("queue", r.Queue); err != nil {
		return nil, err
	}
	s.asked.add(r.Queue)
	tasks, err := s.Lease(ctx, r.Queue, int(cmp.Or(r.MaxTasks, 1)), wait)
	if err != nil {
		return nil, err
	}
	reply := &delaydv1.LeaseTasksResponse{}
	for _, t := range tasks {
		leased := summaryOf(r.Queue, t)
		leased.Payload, leased.Traceparent = t.Payload, unlessZero(t.Traceparent)
		reply.Leases = append(reply.Leases, &delaydv1.Lease{
			Task: leased, Receipt: t.Receipt(), ExpiresAt: timestampOf(t.LeaseUntil), Timeout: durationpb.New(t.LeaseUntil.Sub(t.StartedAt)),
		})
	}
	return reply, nil
}

// AckTasks implements TaskService.
func (s *Service) AckTasks(ctx context.Context, r *delaydv1.AckTasksRequest) (*delaydv1.AckTasksResponse, error) {
	if err := checkBatch("results", len(r.Results)); err != nil {
		return nil, err
	}
	q, err := s.queue(ctx, "queue", r.Queue)
	if err == nil {
		err = q.CheckSupported()
	}
	if err != nil {
		return nil, err
	}
	acks := make([]intake.Request, len(r.Results))
	for i, result := range r.Results {
		ack, err := ackFrom(result, s.Store.Now())
		acks[i] = s.Intake.Acking(ack, q.Retry, err)
	}
	results, err := s.Intake.Apply(ctx, r.Queue, acks, intake.Caller{Actor: actor(ctx)})
	if err != nil {
		return nil, err
	}
	reply := &delaydv1.AckTasksResponse{}
	for _, result := range results {
		item := &delaydv1.AckTasksResponse_Result{Error: itemError(result.Err)}
		if result.Err == nil {
			item.Task = summaryOf(r.Queue, result.After)
		}
		reply.Results = append(reply.Results, item)
	}
	return reply, nil
}

func ackFrom(r *delaydv1.AckTasksRequest_Result, now task.Millis) (intake.Ack, error) {
	ack, verdicts := intake.Ack{ID: r.Id, Receipt: r.Receipt, Report: task.Report{Result: task.Accepted}}, 0
	var err error
	if r.Error != nil || r.Never {
		verdicts++
		ack.Report = task.WorkerFailure(r.GetError(), r.Never)
	}
	if r.SnoozeFor != nil {
		verdicts++
		ack.Report = task.Report{Result: task.Snoozed, Snooze: task.When{Delay: r.SnoozeFor.AsDuration()}}
	}
	if r.SnoozeUntil != nil {
		verdicts++
		ack.Report = task.Report{Result: task.Snoozed, Snooze: task.At(r.SnoozeUntil.AsTime())}
	}
	if r.Extend != nil {
		verdicts++
		ack.Extend = r.Extend.AsDuration()
	}
	switch snoozeErr := ack.Report.Snooze.Check(now); {
	case r.Receipt == "":
		err = task.Invalid("receipt", "is required; send that of the lease")
	case verdicts > 1:
		err = task.Invalid("error, snooze_for, snooze_until, extend", "more than one is set; keep one, or none for a success")
	case snoozeErr != nil:
		err = task.Invalid("snooze_for, snooze_until", "%v", snoozeErr)
	case r.Extend != nil && (ack.Extend <= 0 || ack.Extend > queue.MaxTimeout):
		err = task.Invalid("extend", `give a duration above zero and up to 30m, as in "30s"`)
	}
	return ack, err
}
