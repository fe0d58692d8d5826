package api

import (
	"context"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// BatchScheduleTasks implements TaskService.
func (s *Service) BatchScheduleTasks(ctx context.Context, r *delaydv1.BatchScheduleTasksRequest) (*delaydv1.BatchScheduleTasksResponse, error) {
	specs, refusals, err := convertItems(r.Queue, r.Tasks, specFrom)
	if err != nil {
		return nil, err
	}
	results, err := s.Intake.Schedule(ctx, r.Queue, specs, intake.Caller{Actor: actor(ctx)})
	if err != nil {
		return nil, err
	}
	reply := &delaydv1.BatchScheduleTasksResponse{}
	for _, refusal := range refusals {
		item := &delaydv1.BatchScheduleTasksResponse_Result{}
		if refusal == nil {
			refusal = results[0].Err
			if refusal == nil {
				item.Task, item.Created = summaryOf(r.Queue, results[0].After), new(results[0].Wrote())
				item.Replaced = replacedOf(&specs[0], results[0].After)
			}
			results, specs = results[1:], specs[1:]
		}
		item.Error = itemError(refusal)
		reply.Results = append(reply.Results, item)
	}
	return reply, nil
}

// BatchRescheduleTasks implements TaskService.
func (s *Service) BatchRescheduleTasks(ctx context.Context, r *delaydv1.BatchRescheduleTasksRequest) (*delaydv1.BatchRescheduleTasksResponse, error) {
	moves, refusals, err := convertItems(r.Queue, r.Tasks, s.moveFrom)
	if err != nil {
		return nil, err
	}
	results, err := s.Intake.Apply(ctx, r.Queue, moves, intake.Caller{Actor: actor(ctx)})
	if err != nil {
		return nil, err
	}
	reply := &delaydv1.BatchRescheduleTasksResponse{}
	for _, refusal := range refusals {
		item := &delaydv1.BatchRescheduleTasksResponse_Result{}
		if refusal == nil {
			refusal = results[0].Err
			if refusal == nil {
				item.Task = summaryOf(r.Queue, results[0].After)
			}
			results = results[1:]
		}
		item.Error = itemError(refusal)
		reply.Results = append(reply.Results, item)
	}
	return reply, nil
}

// BatchCancelTasks implements TaskService.
func (s *Service) BatchCancelTasks(ctx context.Context, r *delaydv1.BatchCancelTasksRequest) (*delaydv1.BatchCancelTasksResponse, error) {
	if err := checkBatch("ids", len(r.Ids)); err != nil {
		return nil, err
	}
	cancels := make([]intake.Request, len(r.Ids))
	for i, id := range r.Ids {
		cancels[i] = s.Intake.Cancelling(id, r.AllowMissing, task.Origin{})
	}
	results, err := s.Intake.Apply(ctx, r.Queue, cancels, intake.Caller{Actor: actor(ctx)})
	if err != nil {
		return nil, err
	}
	reply := &delaydv1.BatchCancelTasksResponse{}
	for _, result := range results {
		item := &delaydv1.BatchCancelTasksResponse_Result{Error: itemError(result.Err)}
		if result.Err == nil {
			item.Outcome, item.Task = delaydv1.CancelOutcome(result.After.Outcome()), summaryOf(r.Queue, result.After)
		}
		reply.Results = append(reply.Results, item)
	}
	return reply, nil
}

// convertItems returns the items that convert, and for every item its refusal or nil.
func convertItems[I interface{ GetQueue() string }, T any](queue string, items []I, convert func(I) (T, error)) (converted []T, refusals []error, err error) {
	if err := checkBatch("tasks", len(items)); err != nil {
		return nil, nil, err
	}
	for _, item := range items {
		one, err := convert(item)
		if other := item.GetQueue(); other != "" && other != queue {
			err = task.Invalid("queue", "%s is not the batch's queue; leave it out, or send a batch for each queue", task.Quote(other))
		}
		refusals = append(refusals, err)
		if err == nil {
			converted = append(converted, one)
		}
	}
	return converted, refusals, nil
}

func checkBatch(field string, items int) error {
	if items == 0 {
		return task.Invalid(field, "is empty; give from 1 to 1,000 items")
	}
	if items > task.MaxBatch {
		return task.Refuse(task.LimitExceeded, "%s: has %d items, over the limit of 1,000; split the batch", field, items)
	}
	return nil
}
