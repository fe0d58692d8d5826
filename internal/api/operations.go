package api

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// GetOperation implements TaskService.
func (s *Service) GetOperation(ctx context.Context, r *delaydv1.GetOperationRequest) (*delaydv1.Operation, error) {
	return s.operation(ctx, r.Queue, r.Id, false)
}

// StopOperation implements TaskService.
func (s *Service) StopOperation(ctx context.Context, r *delaydv1.StopOperationRequest) (*delaydv1.Operation, error) {
	return s.operation(ctx, r.Queue, r.Id, true)
}

func (s *Service) operation(ctx context.Context, queue, id string, stop bool) (*delaydv1.Operation, error) {
	if err := checkQueueAndID(queue, id); err != nil {
		return nil, err
	}
	q, err := s.Store.Queue(ctx, queue)
	if err == nil && stop {
		err = s.Bulk.StopOperation(ctx, q.Num, id)
	}
	if err != nil {
		return nil, err
	}
	op, err := s.Bulk.Operation(ctx, q.Num, id)
	if err != nil {
		return nil, err
	}
	return s.storedOperation(ctx, queue, op)
}

// storedOperation is operationOf, with what the operation's undos have restored.
func (s *Service) storedOperation(ctx context.Context, queue string, op *operation.Operation) (*delaydv1.Operation, error) {
	reply := operationOf(queue, op)
	if op.UndoneBy == "" {
		return reply, nil
	}
	restored, err := s.Bulk.Restored(ctx, op)
	reply.Restored = &restored
	return reply, err
}

// UndoOperation implements TaskService.
func (s *Service) UndoOperation(ctx context.Context, r *delaydv1.UndoOperationRequest) (*delaydv1.Operation, error) {
	if err := cmp.Or(checkQueueAndID(r.Queue, r.Id), task.CheckOptionalID("operation_id", r.OperationId)); err != nil {
		return nil, err
	}
	q, err := s.Store.Queue(ctx, r.Queue)
	if err != nil {
		return nil, err
	}
	undo, err := s.Bulk.PlanUndo(ctx, q.Num, r.Id)
	if err != nil {
		return nil, err
	}
	const longestID = 128
	name := "undo-" + r.Id
	return s.start(ctx, q.Name, undo, cmp.Or(r.OperationId, name[:min(len(name), longestID)]), r.DryRun)
}

// ListOperations implements TaskService.
func (s *Service) ListOperations(ctx context.Context, r *delaydv1.ListOperationsRequest) (*delaydv1.ListOperationsResponse, error) {
	size, sizeErr := pageSizeFrom(r.PageSize)
	place, tokenErr := placeFrom(r.PageToken, true)
	if err := cmp.Or(sizeErr, tokenErr); err != nil {
		return nil, err
	}
	queues, err := s.queuesToList(ctx, r.Queue)
	if err != nil {
		return nil, err
	}
	var nums []task.QueueNum
	names, numOf := map[task.QueueNum]string{}, map[string]task.QueueNum{}
	for _, q := range queues {
		nums, names[q.Num], numOf[q.Name] = append(nums, q.Num), q.Name, q.Num
	}
	var after *operation.Operation
	if r.PageToken != "" {
		after = &operation.Operation{CreatedAt: place.At, Queue: numOf[place.Queue], ID: place.ID}
	}
	ops, err := s.Bulk.Operations(ctx, nums, after, size+1)
	if err != nil {
		return nil, err
	}
	reply := &delaydv1.ListOperationsResponse{}
	if len(ops) > size {
		last := ops[size-1]
		ops, reply.NextPageToken = ops[:size], tokenOf(report.Place{At: last.CreatedAt, Queue: names[last.Queue], ID: last.ID})
	}
	for _, op := range ops {
		listed, err := s.storedOperation(ctx, names[op.Queue], op)
		if err != nil {
			return nil, err
		}
		reply.Operations = append(reply.Operations, listed)
	}
	return reply, nil
}

func operationOf(queue string, op *operation.Operation) *delaydv1.Operation {
	f := op.Filter
	reply := &delaydv1.Operation{
		Queue: queue, Id: op.ID, Action: delaydv1.Operation_Action(op.Action),
		Filter:  &delaydv1.TaskFilter{IdPrefix: f.IDPrefix, DueFrom: timestampOf(f.DueFrom), DueBefore: timestampOf(f.DueBefore), LastError: f.LastError},
		Matched: op.Matched, Changed: op.Changed, Done: op.FinishedAt != 0, Stopped: op.Stopped,
		Actor: op.Actor, CreatedAt: timestampOf(op.CreatedAt), FinishedAt: timestampOf(op.FinishedAt),
		MaxMatched: op.MaxMatched, Undoes: unlessZero(op.Undoes.ID), UndoneBy: unlessZero(op.UndoneBy),
	}
	if reply.Done && !op.Stopped {
		reply.PassedOver = max(op.Matched-op.Changed, 0)
	}
	if len(f.States) > 0 {
		reply.Filter.State = delaydv1.Task_State(f.States[0])
	}
	if op.By != 0 {
		reply.By = durationpb.New(op.By.Sub(0))
	}
	return reply
}
