package api

import (
	"context"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// ScheduleTask implements TaskService.
func (s *Service) ScheduleTask(ctx context.Context, r *delaydv1.ScheduleTaskRequest) (*delaydv1.ScheduleTaskResponse, error) {
	spec, err := specFrom(r)
	if err != nil {
		return nil, err
	}
	results, err := s.Intake.Schedule(ctx, r.Queue, []task.Spec{spec})
	if err != nil {
		return nil, err
	}
	if results[0].Err != nil {
		return nil, results[0].Err
	}
	return &delaydv1.ScheduleTaskResponse{Task: taskOf(r.Queue, results[0].Task), Created: results[0].Created}, nil
}

func specFrom(r *delaydv1.ScheduleTaskRequest) (task.Spec, error) {
	when, err := whenFrom(r.Delay, r.DueAt)
	return task.Spec{ID: r.Id, When: when, Payload: r.Payload, ContentType: r.ContentType, Traceparent: r.Traceparent, RequestID: r.RequestId}, err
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
	t, err := only(s.Intake.Cancel(ctx, r.Queue, []string{r.Id}, r.AllowMissing, intake.Caller{Actor: actor(ctx), WantPayload: true}))
	if err != nil {
		return nil, err
	}
	return &delaydv1.CancelTaskResponse{Outcome: delaydv1.CancelOutcome(t.Outcome()), Task: taskOf(r.Queue, t)}, nil
}

// RescheduleTask implements TaskService.
func (s *Service) RescheduleTask(ctx context.Context, r *delaydv1.RescheduleTaskRequest) (*delaydv1.Task, error) {
	move, err := moveFrom(r)
	if err != nil {
		return nil, err
	}
	t, err := only(s.Intake.Reschedule(ctx, r.Queue, []intake.Move{move}, intake.Caller{Actor: actor(ctx), WantPayload: true}))
	if err != nil {
		return nil, err
	}
	return taskOf(r.Queue, t), nil
}

func moveFrom(r *delaydv1.RescheduleTaskRequest) (intake.Move, error) {
	when, err := whenFrom(r.Delay, r.DueAt)
	return intake.Move{ID: r.Id, When: when, RequestID: r.RequestId}, err
}

// ReplayTask implements TaskService.
func (s *Service) ReplayTask(ctx context.Context, r *delaydv1.ReplayTaskRequest) (*delaydv1.Task, error) {
	t, err := only(s.Intake.Replay(ctx, r.Queue, r.Id, r.RequestId, intake.Caller{Actor: actor(ctx), WantPayload: true}))
	if err != nil {
		return nil, err
	}
	return taskOf(r.Queue, t), nil
}

// only unwraps the result of a batch of one.
func only(results []store.Changed, err error) (*task.Task, error) {
	if err != nil {
		return nil, err
	}
	return results[0].After, results[0].Err
}
