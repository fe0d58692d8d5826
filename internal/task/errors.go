package task

import (
	"errors"
	"fmt"
	"strconv"
)

// Reason says why a request was refused. The values are part of the API.
type Reason string

// The reasons for a refusal.
const (
	InvalidArgument   Reason = "INVALID_ARGUMENT"
	LimitExceeded     Reason = "LIMIT_EXCEEDED"
	QueueNotFound     Reason = "QUEUE_NOT_FOUND"
	QueueNotEmpty     Reason = "QUEUE_NOT_EMPTY"
	QueueChanged      Reason = "QUEUE_CHANGED"
	QueueUnsupported  Reason = "QUEUE_UNSUPPORTED"
	TaskNotFound      Reason = "TASK_NOT_FOUND"
	TaskExists        Reason = "TASK_EXISTS"
	PayloadConflict   Reason = "PAYLOAD_CONFLICT"
	LeaseLost         Reason = "LEASE_LOST"
	NotPullQueue      Reason = "NOT_PULL_QUEUE"
	NotDispatching    Reason = "NOT_DISPATCHING"
	WrongState        Reason = "WRONG_STATE"
	OperationNotFound Reason = "OPERATION_NOT_FOUND"
	OperationConflict Reason = "OPERATION_CONFLICT"
	TooManyMatched    Reason = "TOO_MANY_MATCHED"
	ScheduleNotFound  Reason = "SCHEDULE_NOT_FOUND"
	TaskChanged       Reason = "TASK_CHANGED"
	ScheduleChanged   Reason = "SCHEDULE_CHANGED"
	AdvanceStopped    Reason = "ADVANCE_STOPPED"
	RouteNotFound     Reason = "ROUTE_NOT_FOUND"
	Unauthenticated   Reason = "UNAUTHENTICATED"
	PermissionDenied  Reason = "PERMISSION_DENIED"
	// Internal is a fault of delayd's or of its stored data: not the caller's, and no outage.
	Internal         Reason = "INTERNAL"
	Overloaded       Reason = "OVERLOADED"
	StoreUnavailable Reason = "STORE_UNAVAILABLE"
)

// Error is a refusal that is fit to show to the caller.
type Error struct {
	Reason  Reason
	Message string
}

func (e *Error) Error() string { return e.Message }

// Refuse returns an Error. The message should name the cause and the mend.
func Refuse(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses the value of a field.
func Invalid(field, format string, args ...any) error {
	return Refuse(InvalidArgument, "%s: %s", field, fmt.Sprintf(format, args...))
}

// ReasonOf returns the reason of an Error, and "" for any other error.
func ReasonOf(err error) Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return ""
}

// IsPassing reports whether the same request may succeed later, as when a row is locked or its shard is down.
func IsPassing(err error) bool {
	return ReasonOf(err) == Overloaded || ReasonOf(err) == StoreUnavailable
}

// NotFound is the refusal for an unknown task id.
func NotFound(queue, id string) error {
	return Refuse(TaskNotFound, "id: queue %q has no task %q; it was never scheduled, or its retention has passed", queue, id)
}

// Quote makes a caller's text safe and short enough for a message.
func Quote(text string) string {
	const most = 80
	if len(text) > most {
		return strconv.Quote(text[:most]) + "…"
	}
	return strconv.Quote(text)
}
