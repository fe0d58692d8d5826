package client

import (
	"errors"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// The kinds of failure, for errors.Is.
var (
	// ErrInvalid is an argument that is malformed or over a limit.
	ErrInvalid = errors.New("delayd: invalid argument")
	// ErrQueueNotFound means that there is no such queue; see PutQueue.
	ErrQueueNotFound = errors.New("delayd: queue not found")
	// ErrQueueChanged means that the IfEtag given to PutQueue is not the queue's etag.
	ErrQueueChanged = errors.New("delayd: queue changed")
	// ErrTaskNotFound means that the id was never scheduled, or its retention has passed.
	ErrTaskNotFound = errors.New("delayd: task not found")
	// ErrPayloadConflict means that the id exists with another payload.
	ErrPayloadConflict = errors.New("delayd: payload conflict")
	// ErrTaskExists means that the id exists, and FailIfExists was given.
	ErrTaskExists = errors.New("delayd: task exists")
	// ErrWrongState means that the task's state does not allow the change.
	ErrWrongState = errors.New("delayd: wrong state")
	// ErrDenied means that the token is missing or wrong, or does not allow the call.
	ErrDenied = errors.New("delayd: denied")
	// ErrUnavailable means that no node could serve the call in time. It may
	// have taken effect all the same.
	ErrUnavailable = errors.New("delayd: unavailable")
)

// Error is a failed call.
type Error struct {
	Code codes.Code
	// Reason is the API's stable name for the cause, such as "QUEUE_NOT_FOUND".
	// It is empty if the call failed on the way.
	Reason  string
	Message string
}

func (e *Error) Error() string { return "delayd: " + e.Message }

// GRPCStatus lets status.Code read an Error.
func (e *Error) GRPCStatus() *status.Status { return status.New(e.Code, e.Message) }

// Unwrap returns the kind of failure, or nil if it is none of those above.
func (e *Error) Unwrap() error {
	switch task.Reason(e.Reason) {
	case task.InvalidArgument, task.LimitExceeded:
		return ErrInvalid
	case task.QueueNotFound:
		return ErrQueueNotFound
	case task.QueueChanged:
		return ErrQueueChanged
	case task.TaskNotFound:
		return ErrTaskNotFound
	case task.PayloadConflict:
		return ErrPayloadConflict
	case task.TaskExists:
		return ErrTaskExists
	case task.WrongState:
		return ErrWrongState
	case task.Unauthenticated, task.PermissionDenied:
		return ErrDenied
	case task.Overloaded, task.StoreUnavailable:
		return ErrUnavailable
	default:
		if e.Code == codes.Unavailable || e.Code == codes.DeadlineExceeded {
			return ErrUnavailable
		}
		return nil
	}
}

func errorOf(err error) *Error {
	s := status.Convert(err)
	e := &Error{Code: s.Code(), Message: s.Message()}
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == "delayd" {
			e.Reason = info.GetReason()
		}
	}
	return e
}

func itemError(e *delaydv1.ItemError) error {
	if e == nil {
		return nil
	}
	return &Error{Code: codes.Code(e.GetCode()), Reason: e.GetReason(), Message: e.GetMessage()}
}

// check refuses here, as the server would, an item that could spoil a whole
// batch by being too large or not UTF-8. Times are left to the server's clock.
func check(queue string, spec task.Spec) error {
	err := task.CheckQueueName("queue", queue)
	if err == nil {
		err = spec.Check(0)
	}
	if err == nil {
		return nil
	}
	return &Error{Code: codes.InvalidArgument, Reason: string(task.ReasonOf(err)), Message: err.Error()}
}
