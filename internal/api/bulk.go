package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// BulkReplayTasks implements TaskService.
func (s *Service) BulkReplayTasks(ctx context.Context, r *delaydv1.BulkRequest) (*delaydv1.Operation, error) {
	return s.bulk(ctx, r, r.MaxMatched, operation.Bulk{Action: operation.BulkReplay})
}

// BulkCancelTasks implements TaskService.
func (s *Service) BulkCancelTasks(ctx context.Context, r *delaydv1.BulkRequest) (*delaydv1.Operation, error) {
	return s.bulk(ctx, r, r.MaxMatched, operation.Bulk{Action: operation.BulkCancel})
}

// BulkRunTasks implements TaskService.
func (s *Service) BulkRunTasks(ctx context.Context, r *delaydv1.BulkRequest) (*delaydv1.Operation, error) {
	return s.bulk(ctx, r, r.MaxMatched, operation.Bulk{Action: operation.BulkRun})
}

// BulkPostponeTasks implements TaskService.
func (s *Service) BulkPostponeTasks(ctx context.Context, r *delaydv1.BulkPostponeRequest) (*delaydv1.Operation, error) {
	by := r.By.AsDuration()
	if by <= 0 || by > task.MaxDelay {
		return nil, task.Invalid("by", `give a duration above zero and up to 10 years, as in "2h"`)
	}
	if r.OperationId == "" && !r.DryRun {
		return nil, task.Invalid("operation_id", `is required, so that repeating the request cannot move tasks twice; choose one, as in "payments-outage-1"`)
	}
	return s.bulk(ctx, r, r.MaxMatched, operation.Bulk{Action: operation.BulkPostpone, By: task.Millis(0).Add(by)})
}

type bulkRequest interface {
	GetQueue() string
	GetFilter() *delaydv1.TaskFilter
	GetDryRun() bool
	GetOperationId() string
}

func (s *Service) bulk(ctx context.Context, r bulkRequest, maxMatched *int64, request operation.Bulk) (_ *delaydv1.Operation, err error) {
	if request.Filter, err = bulkFilterFrom(r.GetFilter(), request.Action); err != nil {
		return nil, err
	}
	if err := task.CheckOptionalID("operation_id", r.GetOperationId()); err != nil {
		return nil, err
	}
	if maxMatched != nil && *maxMatched < 0 {
		return nil, task.Invalid("max_matched", "is below zero; give the most tasks that may change, or leave it out")
	}
	q, err := s.queue(ctx, "queue", r.GetQueue())
	if err != nil {
		return nil, err
	}
	return s.start(ctx, q.Name, operation.Operation{Queue: q.Num, Bulk: request, MaxMatched: maxMatched}, r.GetOperationId(), r.GetDryRun())
}

// start starts op under an id, or only previews it.
func (s *Service) start(ctx context.Context, queue string, op operation.Operation, id string, dryRun bool) (*delaydv1.Operation, error) {
	op.Actor = actor(ctx)
	if dryRun {
		f, err := s.Bulk.Preview(ctx, &op)
		reply := operationOf(queue, &op)
		for _, t := range f.Sample {
			reply.Sample = append(reply.Sample, summaryOf(queue, t))
		}
		reply.Done, reply.PassedOver = true, f.PassedOver
		if op.Action == operation.BulkCancel || op.Action == operation.BulkUndo {
			reply.Forecast = &delaydv1.Operation_Forecast{DueAtOnce: f.DueAtOnce, Dead: f.Dead, BlockedBy: f.BlockedBy, Capped: f.Capped}
		}
		return reply, err
	}
	op.ID = id
	started, err := s.Bulk.Start(ctx, op)
	if err != nil {
		return nil, err
	}
	return s.storedOperation(ctx, queue, started)
}

func bulkFilterFrom(f *delaydv1.TaskFilter, action operation.Action) (task.Filter, error) {
	if f == nil {
		return task.Filter{}, task.Invalid("filter", `is required; "filter": {} selects the whole queue`)
	}
	filter, err := filterFrom("filter.", f)
	if len(filter.States) > 0 && !slices.Contains(action.States(), filter.States[0]) {
		allowed := strings.ReplaceAll(strings.Trim(fmt.Sprint(action.States()), "[]"), " ", " or ")
		return filter, task.Invalid("filter.state", "this action does not apply to %s tasks; use %s, or leave it out", filter.States[0], allowed)
	}
	return filter, err
}

// filterFrom puts path before the names of the fields that it refuses.
func filterFrom(path string, f *delaydv1.TaskFilter) (task.Filter, error) {
	states, stateErr := statesFrom(path+"state", f.State)
	from, fromErr := boundFrom(path+"due_from", f.DueFrom)
	before, beforeErr := boundFrom(path+"due_before", f.DueBefore)
	filter := task.Filter{States: states, IDPrefix: f.IdPrefix, DueFrom: from, DueBefore: before, LastError: f.LastError}
	if before != 0 && from >= before {
		return filter, task.Invalid(path+"due_before", "is not after due_from; swap them")
	}
	return filter, cmp.Or(stateErr, fromErr, beforeErr, task.CheckOptionalID(path+"id_prefix", f.IdPrefix))
}

// boundFrom refuses a zero time, which would otherwise read as no bound at all.
func boundFrom(field string, t *timestamppb.Timestamp) (task.Millis, error) {
	if t == nil {
		return 0, nil
	}
	if !t.IsValid() || t.Seconds <= 0 {
		return 0, task.Invalid(field, "looks like an unset value; give the real time, or leave it out")
	}
	return task.MillisOf(t.AsTime()), nil
}
