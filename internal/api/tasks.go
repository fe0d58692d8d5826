package api

import (
	"context"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// ScheduleTask implements TaskService.
func (s *Service) ScheduleTask(ctx context.Context, r *delaydv1.ScheduleTaskRequest) (*delaydv1.ScheduleTaskResponse, error) {
	spec, err := specFrom(r)
	if err != nil {
		return nil, err
	}
	results, err := s.Intake.Schedule(ctx, r.Queue, []task.Spec{spec}, intake.Caller{Actor: actor(ctx), WantPayload: true})
	if err != nil {
		return nil, err
	}
	if results[0].Err != nil {
		return nil, results[0].Err
	}
	return &delaydv1.ScheduleTaskResponse{Task: taskOf(r.Queue, results[0].After), Created: results[0].Wrote(), Replaced: replacedOf(&spec, results[0].After)}, nil
}

func specFrom(r *delaydv1.ScheduleTaskRequest) (task.Spec, error) {
	when, err := whenFrom(r.Delay, r.DueAt)
	if _, known := delaydv1.ScheduleTaskRequest_IfExists_name[int32(r.IfExists)]; !known {
		err = task.Invalid("if_exists", "%d is unknown; use KEEP, FAIL or REPLACE", r.IfExists)
	}
	return task.Spec{
		ID: r.Id, When: when, Payload: r.Payload, ContentType: r.ContentType, Traceparent: r.Traceparent,
		RequestID: r.RequestId, IfExists: task.IfExists(r.IfExists),
	}, err
}

func replacedOf(spec *task.Spec, t *task.Task) *delaydv1.CancelOutcome {
	if spec.IfExists != task.Replace {
		return nil
	}
	return unlessZero(delaydv1.CancelOutcome(t.Replaced(spec.RequestID)))
}

// GetTask implements TaskService.
func (s *Service) GetTask(ctx context.Context, r *delaydv1.GetTaskRequest) (*delaydv1.Task, error) {
	if err := checkQueueAndID(r.Queue, r.Id); err != nil {
		return nil, err
	}
	t, err := s.Store.Get(ctx, r.Queue, r.Id)
	if err != nil {
		return nil, err
	}
	return taskOf(r.Queue, t), nil
}

func checkQueueAndID(queue, id string) error {
	if err := task.CheckQueueName("queue", queue); err != nil {
		return err
	}
	return task.CheckID("id", id)
}

// CancelTask implements TaskService.
func (s *Service) CancelTask(ctx context.Context, r *delaydv1.CancelTaskRequest) (*delaydv1.CancelTaskResponse, error) {
	t, err := s.applyOne(ctx, r.Queue, s.Intake.Cancelling(r.Id, r.AllowMissing, task.Origin{}))
	if err != nil {
		return nil, err
	}
	return &delaydv1.CancelTaskResponse{Outcome: delaydv1.CancelOutcome(t.Outcome()), Task: taskOf(r.Queue, t)}, nil
}

// RescheduleTask implements TaskService.
func (s *Service) RescheduleTask(ctx context.Context, r *delaydv1.RescheduleTaskRequest) (*delaydv1.Task, error) {
	move, err := s.moveFrom(r)
	if err != nil {
		return nil, err
	}
	t, err := s.applyOne(ctx, r.Queue, move)
	if err != nil {
		return nil, err
	}
	return taskOf(r.Queue, t), nil
}

func (s *Service) moveFrom(r *delaydv1.RescheduleTaskRequest) (_ intake.Request, err error) {
	move := intake.Move{ID: r.Id, By: r.By.AsDuration(), RequestID: r.RequestId}
	move.IfNextAt, err = boundFrom("if_next_attempt_at", r.IfNextAttemptAt)
	switch {
	case err != nil:
	case r.By == nil:
		move.When, err = whenFrom(r.Delay, r.DueAt)
	case r.Delay != nil || r.DueAt != nil:
		err = task.Invalid("by", "is set with delay or due_at; keep one")
	case move.By <= 0 || move.By > task.MaxDelay:
		err = task.Invalid("by", `give a duration above zero and up to 10 years, as in "15m"`)
	}
	return s.Intake.Moving(move), err
}

// ReplayTask implements TaskService.
func (s *Service) ReplayTask(ctx context.Context, r *delaydv1.ReplayTaskRequest) (*delaydv1.Task, error) {
	t, err := s.applyOne(ctx, r.Queue, s.Intake.Replaying(r.Id, r.RequestId))
	if err != nil {
		return nil, err
	}
	return taskOf(r.Queue, t), nil
}

// EraseTask implements TaskService.
func (s *Service) EraseTask(ctx context.Context, r *delaydv1.EraseTaskRequest) (*delaydv1.EraseTaskResponse, error) {
	t, err := s.Intake.Erase(ctx, r.Queue, r.Id, r.AllowMissing, intake.Caller{Actor: actor(ctx)})
	if err != nil {
		return nil, err
	}
	return &delaydv1.EraseTaskResponse{Outcome: delaydv1.CancelOutcome(t.Outcome()), Task: taskOf(r.Queue, t)}, nil
}

func (s *Service) applyOne(ctx context.Context, queue string, request intake.Request) (*task.Task, error) {
	results, err := s.Intake.Apply(ctx, queue, []intake.Request{request}, intake.Caller{Actor: actor(ctx), WantPayload: true})
	if err != nil {
		return nil, err
	}
	return results[0].After, results[0].Err
}
