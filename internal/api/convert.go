package api

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// summaryOf is a task as lists and batches show it.
func summaryOf(queue string, t *task.Task) *delaydv1.Task {
	return &delaydv1.Task{
		Queue: queue, Id: t.ID, Key: t.Key, State: delaydv1.Task_State(t.State),
		DueAt: timestampOf(t.DueAt), NextAttemptAt: timestampOf(t.NextAttemptAt), Attempts: int32(t.Attempts),
		ContentType: cmp.Or(t.ContentType, task.DefaultContentType),
		CreatedAt:   timestampOf(t.CreatedAt), FinishedAt: timestampOf(t.FinishedAt), LastError: t.LastError,
	}
}

func taskOf(queue string, t *task.Task) *delaydv1.Task {
	whole := summaryOf(queue, t)
	whole.Payload = t.Payload
	for _, e := range t.History {
		if e.Type == task.Created || e.Type.IsNote() {
			continue
		}
		event := &delaydv1.Event{
			Type: delaydv1.Event_Type(e.Type), At: timestampOf(e.At), Result: delaydv1.Event_Result(e.Result),
			Attempt: unlessZero(int32(e.Attempt)), Status: unlessZero(int32(e.Status)), Reply: unlessZero(e.Reply), Error: unlessZero(e.Error),
			Actor: unlessZero(e.Actor), OperationId: unlessZero(e.Operation), OldTime: timestampOf(e.OldTime), NewTime: timestampOf(e.NewTime),
		}
		if e.Type == task.Attempted && e.Result != task.Unknown && e.Result != task.Released && e.Result != task.Expired {
			event.Duration = durationpb.New(time.Duration(e.TookMS) * time.Millisecond)
		}
		whole.History = append(whole.History, event)
	}
	return whole
}

func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func timestampOf(m task.Millis) *timestamppb.Timestamp {
	if m == 0 {
		return nil
	}
	return timestamppb.New(m.Time())
}

func whenFrom(delay *durationpb.Duration, dueAt *timestamppb.Timestamp) (task.When, error) {
	switch {
	case delay == nil && dueAt == nil:
		return task.When{}, task.Invalid("delay, due_at", `one of them is required, as in "delay": "30m"; "0s" fires now`)
	case delay != nil && dueAt != nil:
		return task.When{}, task.Invalid("delay, due_at", "both are set; keep one")
	case delay != nil:
		return task.When{Delay: delay.AsDuration()}, nil
	case !dueAt.IsValid():
		return task.When{}, task.Invalid("due_at", "is not a valid timestamp; its seconds count from 1970, and are not milliseconds")
	default:
		return task.At(dueAt.AsTime()), nil
	}
}

func statesFrom(field string, state delaydv1.Task_State) ([]task.State, error) {
	if _, known := delaydv1.Task_State_name[int32(state)]; !known {
		return nil, task.Invalid(field, "%d is not a state; use SCHEDULED, RUNNING, RETRYING, SUCCEEDED, CANCELLED or DEAD", state)
	}
	if state == delaydv1.Task_STATE_UNSPECIFIED {
		return nil, nil
	}
	return []task.State{task.State(state)}, nil
}
