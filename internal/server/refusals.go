package server

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// A schedule call that is refused is a timer that does not exist, and its caller may never say so. This file
// counts and logs such calls at the outer edge of each protocol, since many are refused before they reach a service.

var scheduleRoute = regexp.MustCompile(`^/v1/queues/([^/]*)/tasks(:batchSchedule)?$`)

func schedulesTasks(method string) bool {
	return method == delaydv1.TaskService_ScheduleTask_FullMethodName || method == delaydv1.TaskService_BatchScheduleTasks_FullMethodName
}

// refusedSchedule notes one call, or one item of a batch.
func (c *calls) refusedSchedule(ctx context.Context, queue, reason, message string) {
	// TASK_EXISTS is the answer that if_exists: FAIL asks for. A caller that has given up was not refused.
	if reason == string(task.TaskExists) || ctx.Err() != nil {
		return
	}
	c.metrics.TasksRefused.WithLabelValues(strings.ToLower(reason)).Inc()
	if c.refusedSchedules.Allow() {
		c.log.WarnContext(ctx, "refused to schedule a task", "token", access.Name(ctx), "queue", task.Excerpt(queue), "reason", reason, "error", message)
	}
}

// refusedItems notes the items that a batch's reply refuses.
func (c *calls) refusedItems(ctx context.Context, request, reply any) {
	batch, _ := reply.(*delaydv1.BatchScheduleTasksResponse)
	for _, result := range batch.GetResults() {
		if result.Error != nil {
			c.refusedSchedule(ctx, access.QueueOf(request), result.Error.Reason, result.Error.Message)
		}
	}
}

// refusedGRPC notes a gRPC call's error, if it is that of a schedule call. The request is nil if it was not read.
func (c *calls) refusedGRPC(ctx context.Context, method string, request any, err error) {
	if err == nil || !schedulesTasks(method) {
		return
	}
	s := status.Convert(err)
	reason := code.Code(s.Code()).String()
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			reason = info.Reason
		}
	}
	c.refusedSchedule(ctx, access.QueueOf(request), reason, s.Message())
}

// admitGRPC is admit for the calls that did not come by REST.
func (f *front) admitGRPC(ctx context.Context, call *tap.Info) (context.Context, error) {
	ctx, err := f.admit(ctx, call)
	f.calls.refusedGRPC(ctx, call.FullMethodName, nil, err)
	return ctx, err
}

// noteRefusedREST notes the schedule calls that next answers with an error.
func (f *front) noteRefusedREST(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := scheduleRoute.FindStringSubmatch(r.URL.Path)
		if r.Method != http.MethodPost || route == nil {
			next.ServeHTTP(w, r)
			return
		}
		reply := &errorCopier{ResponseWriter: w}
		next.ServeHTTP(reply, r)
		var refusal struct {
			Message string
			Details [1]struct{ Reason string }
		}
		if !reply.failed || json.Unmarshal(reply.body.Bytes(), &refusal) != nil {
			return
		}
		ctx := r.Context()
		if f.config.Tokens != nil {
			ctx, _ = f.config.Tokens.Admit(ctx, delaydv1.TaskService_ScheduleTask_FullMethodName, r.Header.Get("Authorization")) // for the name alone
		}
		f.calls.refusedSchedule(ctx, route[1], refusal.Details[0].Reason, refusal.Message)
	})
}

// errorCopier keeps a copy of a reply, if that is an error.
type errorCopier struct {
	http.ResponseWriter
	failed bool
	body   bytes.Buffer
}

func (w *errorCopier) WriteHeader(status int) {
	w.failed = status >= http.StatusBadRequest
	w.ResponseWriter.WriteHeader(status)
}

func (w *errorCopier) Write(data []byte) (int, error) {
	if w.failed {
		w.body.Write(data)
	}
	return w.ResponseWriter.Write(data)
}

// Unwrap is for http.ResponseController.
func (w *errorCopier) Unwrap() http.ResponseWriter { return w.ResponseWriter }
