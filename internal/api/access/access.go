// Package access decides who may call what. A token has a role, and may be
// confined to the queues whose names start with one of its prefixes.
package access

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionalphapb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// A role includes the roles before it.
type role int

const (
	anyone role = iota + 1
	read
	write // changes tasks
	admin // changes queues
)

var roleNames = []string{read: "read", write: "write", admin: "admin"}

// needs is the least role for each RPC. One that is not here is refused.
var needs = map[string]role{
	healthpb.Health_Check_FullMethodName: anyone,
	healthpb.Health_List_FullMethodName:  anyone,

	// A stream can be held open for ever, so each needs a token.
	healthpb.Health_Watch_FullMethodName:                                   read,
	reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName:      read,
	reflectionalphapb.ServerReflection_ServerReflectionInfo_FullMethodName: read,

	delaydv1.QueueService_GetQueue_FullMethodName:      read,
	delaydv1.QueueService_ListQueues_FullMethodName:    read,
	delaydv1.QueueService_GetQueueStats_FullMethodName: read,
	delaydv1.TaskService_GetTask_FullMethodName:        read,
	delaydv1.TaskService_ListTasks_FullMethodName:      read,
	delaydv1.TaskService_ListDeadGroups_FullMethodName: read,
	delaydv1.TaskService_GetOperation_FullMethodName:   read,

	delaydv1.TaskService_ScheduleTask_FullMethodName:         write,
	delaydv1.TaskService_CancelTask_FullMethodName:           write,
	delaydv1.TaskService_RescheduleTask_FullMethodName:       write,
	delaydv1.TaskService_ReplayTask_FullMethodName:           write,
	delaydv1.TaskService_BatchScheduleTasks_FullMethodName:   write,
	delaydv1.TaskService_BatchCancelTasks_FullMethodName:     write,
	delaydv1.TaskService_BatchRescheduleTasks_FullMethodName: write,
	delaydv1.TaskService_BulkReplayTasks_FullMethodName:      write,
	delaydv1.TaskService_BulkCancelTasks_FullMethodName:      write,
	delaydv1.TaskService_BulkRunTasks_FullMethodName:         write,
	delaydv1.TaskService_BulkPostponeTasks_FullMethodName:    write,
	delaydv1.TaskService_StopOperation_FullMethodName:        write,

	delaydv1.QueueService_PutQueue_FullMethodName:    admin,
	delaydv1.QueueService_DeleteQueue_FullMethodName: admin,
	delaydv1.QueueService_PauseQueue_FullMethodName:  admin,
	delaydv1.QueueService_ResumeQueue_FullMethodName: admin,
}

// IsOpen reports whether an RPC needs no token.
func IsOpen(method string) bool { return needs[method] == anyone }

type tokenKey struct{}

// Admit judges a call by its method and Authorization header alone, so that a
// refused one's body is never read. The context that it returns knows the caller.
func (t *Tokens) Admit(ctx context.Context, method, authorization string) (context.Context, error) {
	caller, err := t.find(authorization)
	if err != nil {
		return ctx, err
	}
	ctx = context.WithValue(ctx, tokenKey{}, caller)
	switch need, known := needs[method]; {
	case !known:
		return ctx, task.Refuse(task.PermissionDenied, "no role may call %s; check the name, or upgrade delayd", task.Quote(method))
	case caller.role < need:
		return ctx, task.Refuse(task.PermissionDenied, "token %q has the role %s; %s needs one with the role %s",
			caller.name, roleNames[caller.role], method[strings.LastIndexByte(method, '/')+1:], roleNames[need])
	}
	return ctx, nil
}

// Confine is the interceptor that keeps an admitted caller to its queues.
func Confine(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	var queue string // a request of another shape names none, and is refused to a confined token
	switch r := request.(type) {
	case interface{ GetQueue() string }:
		queue = r.GetQueue()
	case interface{ GetName() string }:
		queue = r.GetName()
	}
	// These two leave out the queues that fail Sees.
	listsAll := info.FullMethod == delaydv1.QueueService_ListQueues_FullMethodName ||
		info.FullMethod == delaydv1.TaskService_ListTasks_FullMethodName && queue == "-"
	if !listsAll && !Sees(ctx, queue) {
		caller := ctx.Value(tokenKey{}).(*token)
		return nil, task.Refuse(task.PermissionDenied, "token %q may not use queue %s, only those that start with %s",
			caller.name, task.Quote(queue), strings.Join(caller.prefixes, " or "))
	}
	return handler(ctx, request)
}

// Sees reports whether the caller may use a queue. With authentication off, everyone may.
func Sees(ctx context.Context, queue string) bool {
	caller, _ := ctx.Value(tokenKey{}).(*token)
	return caller == nil || caller.prefixes == nil ||
		slices.ContainsFunc(caller.prefixes, func(prefix string) bool { return strings.HasPrefix(queue, prefix) })
}

// Name returns the name of the caller's token, or "".
func Name(ctx context.Context) string {
	if caller, ok := ctx.Value(tokenKey{}).(*token); ok {
		return caller.name
	}
	return ""
}
