package api

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

var codeOf = map[task.Reason]codes.Code{
	task.InvalidArgument:   codes.InvalidArgument,
	task.LimitExceeded:     codes.InvalidArgument,
	task.QueueNotFound:     codes.NotFound,
	task.QueueNotEmpty:     codes.FailedPrecondition,
	task.QueueChanged:      codes.Aborted,
	task.QueueUnsupported:  codes.FailedPrecondition,
	task.Internal:          codes.Internal,
	task.TaskNotFound:      codes.NotFound,
	task.TaskExists:        codes.AlreadyExists,
	task.PayloadConflict:   codes.AlreadyExists,
	task.LeaseLost:         codes.FailedPrecondition,
	task.NotPullQueue:      codes.FailedPrecondition,
	task.NotDispatching:    codes.Unavailable,
	task.WrongState:        codes.FailedPrecondition,
	task.OperationNotFound: codes.NotFound,
	task.OperationConflict: codes.AlreadyExists,
	task.TooManyMatched:    codes.FailedPrecondition,
	task.ScheduleNotFound:  codes.NotFound,
	task.TaskChanged:       codes.Aborted,
	task.ScheduleChanged:   codes.Aborted,
	task.AdvanceStopped:    codes.FailedPrecondition,
	task.Unauthenticated:   codes.Unauthenticated,
	task.PermissionDenied:  codes.PermissionDenied,
	task.Overloaded:        codes.ResourceExhausted,
	task.StoreUnavailable:  codes.Unavailable,
}

// Statuses is the interceptor that turns refusals into gRPC statuses.
func Statuses(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	reply, err := handler(ctx, request)
	return reply, Status(err)
}

// Status turns a refusal into a gRPC status, and leaves any other error as it is.
func Status(err error) error {
	if refusal, ok := errors.AsType[*task.Error](err); ok {
		s, err := status.New(codeOf[refusal.Reason], validText(refusal.Message)).
			WithDetails(&errdetails.ErrorInfo{Domain: "delayd", Reason: string(refusal.Reason)})
		if err != nil {
			return err
		}
		return s.Err()
	}
	return err
}

func itemError(err error) *delaydv1.ItemError {
	if err == nil {
		return nil
	}
	reason := cmp.Or(task.ReasonOf(err), task.Internal)
	return &delaydv1.ItemError{Code: int32(codeOf[reason]), Reason: string(reason), Message: validText(err.Error())}
}

// validText is for protobuf, which refuses to send a string that is not UTF-8.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
