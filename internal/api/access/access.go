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

// A role includes the roles before it, but that read and work do not include each other.
type role int

const (
	anyone role = iota + 1
	anyToken
	read
	work  // leases tasks and acknowledges them
	write // changes tasks
	admin // changes queues
)

var roleNames = []string{read: "read", work: "work", write: "write", admin: "admin"}

// needs is the least role for each RPC. One that is not here is refused.
var needs = map[string]role{
	healthpb.Health_Check_FullMethodName: anyone,
	healthpb.Health_List_FullMethodName:  anyone,

	// A stream can be held open for ever, so each needs a token.
	healthpb.Health_Watch_FullMethodName:                                   read,
	reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName:      read,
	reflectionalphapb.ServerReflection_ServerReflectionInfo_FullMethodName: read,

	delaydv1.QueueService_GetCaller_FullMethodName: anyToken,

	delaydv1.QueueService_GetQueue_FullMethodName:      read,
	delaydv1.QueueService_ListRelays_FullMethodName:    read,
	delaydv1.QueueService_ListQueues_FullMethodName:    read,
	delaydv1.QueueService_GetQueueStats_FullMethodName: read,
	delaydv1.QueueService_GetTotals_FullMethodName:     read,
	delaydv1.TaskService_CountTasks_FullMethodName:     read,
	delaydv1.TaskService_GetTask_FullMethodName:        read,
	delaydv1.TaskService_ListTasks_FullMethodName:      read,
	delaydv1.TaskService_CheckTasks_FullMethodName:     read,
	delaydv1.TaskService_ListDeadGroups_FullMethodName: read,
	delaydv1.TaskService_GetOperation_FullMethodName:   read,
	delaydv1.TaskService_ListOperations_FullMethodName: read,

	delaydv1.TaskService_LeaseTasks_FullMethodName: work,
	delaydv1.TaskService_AckTasks_FullMethodName:   work,

	delaydv1.TaskService_ScheduleTask_FullMethodName:         write,
	delaydv1.TaskService_CancelTask_FullMethodName:           write,
	delaydv1.TaskService_RescheduleTask_FullMethodName:       write,
	delaydv1.TaskService_ReplayTask_FullMethodName:           write,
	delaydv1.TaskService_EraseTask_FullMethodName:            write,
	delaydv1.TaskService_BatchScheduleTasks_FullMethodName:   write,
	delaydv1.TaskService_BatchCancelTasks_FullMethodName:     write,
	delaydv1.TaskService_BatchRescheduleTasks_FullMethodName: write,
	delaydv1.TaskService_BulkReplayTasks_FullMethodName:      write,
	delaydv1.TaskService_BulkCancelTasks_FullMethodName:      write,
	delaydv1.TaskService_BulkRunTasks_FullMethodName:         write,
	delaydv1.TaskService_BulkPostponeTasks_FullMethodName:    write,
	delaydv1.TaskService_StopOperation_FullMethodName:        write,
	delaydv1.TaskService_UndoOperation_FullMethodName:        write,

	delaydv1.ScheduleService_GetSchedule_FullMethodName:      read,
	delaydv1.ScheduleService_ListSchedules_FullMethodName:    read,
	delaydv1.ScheduleService_ListScheduleRuns_FullMethodName: read,
	delaydv1.ScheduleService_PutSchedule_FullMethodName:      admin,
	delaydv1.ScheduleService_DeleteSchedule_FullMethodName:   admin,
	delaydv1.ScheduleService_PauseSchedule_FullMethodName:    admin,
	delaydv1.ScheduleService_ResumeSchedule_FullMethodName:   admin,

	delaydv1.QueueService_PutQueue_FullMethodName:    admin,
	delaydv1.QueueService_DeleteQueue_FullMethodName: admin,
	delaydv1.QueueService_PauseQueue_FullMethodName:  admin,
	delaydv1.QueueService_ResumeQueue_FullMethodName: admin,

	delaydv1.TaskService_ListAuditEvents_FullMethodName: admin,
}

// isBulk reports whether an RPC starts or stops a bulk operation.
func isBulk(method string) bool {
	return needs[method] == write && (strings.Contains(method, "/Bulk") || strings.HasSuffix(method, "Operation"))
}

// IsAudited reports whether calls of an RPC go in the audit trail: bulk calls, erasures, and the changes that only an admin may make.
func IsAudited(method string) bool {
	return isBulk(method) || method == delaydv1.TaskService_EraseTask_FullMethodName ||
		needs[method] == admin && method != delaydv1.TaskService_ListAuditEvents_FullMethodName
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
	case caller.role < need || caller.role == work && need == read:
		return ctx, task.Refuse(task.PermissionDenied, "token %q has the role %s; %s needs one with the role %s",
			caller.name, roleNames[caller.role], method[strings.LastIndexByte(method, '/')+1:], roleNames[need])
	case caller.noBulk && isBulk(method):
		return ctx, task.Refuse(task.PermissionDenied, "token %q has bulk: false; use single or batch calls, or another token", caller.name)
	}
	return ctx, nil
}

// Confine is the interceptor that keeps an admitted caller to its queues.
func Confine(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	queue := QueueOf(request) // a request that names none is refused to a confined token
	// These leave out the queues that fail Sees.
	var listsAll bool
	switch info.FullMethod {
	case delaydv1.QueueService_ListQueues_FullMethodName, delaydv1.QueueService_ListRelays_FullMethodName, delaydv1.QueueService_GetCaller_FullMethodName,
		delaydv1.QueueService_GetTotals_FullMethodName:
		listsAll = true
	case delaydv1.TaskService_ListTasks_FullMethodName, delaydv1.TaskService_ListOperations_FullMethodName:
		listsAll = queue == "-"
	case delaydv1.TaskService_ListAuditEvents_FullMethodName:
		listsAll = queue == "-" || queue == ""
	}
	if !listsAll && !Sees(ctx, queue) {
		caller := ctx.Value(tokenKey{}).(*token)
		return nil, task.Refuse(task.PermissionDenied, "token %q may not use queue %s, only those that start with %s",
			caller.name, task.Quote(queue), strings.Join(caller.prefixes, " or "))
	}
	return handler(ctx, request)
}

// QueueOf returns the queue that a request names, unchecked, or "".
func QueueOf(request any) string {
	switch r := request.(type) {
	case interface{ GetQueue() string }:
		return r.GetQueue()
	case interface{ GetName() string }:
		return r.GetName()
	}
	return ""
}

// Sees reports whether the caller may use a queue. With authentication off, everyone may.
func Sees(ctx context.Context, queue string) bool {
	prefixes := Prefixes(ctx)
	return prefixes == nil || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(queue, prefix) })
}

// Prefixes returns what the names of the caller's queues start with, or nil for every queue.
func Prefixes(ctx context.Context) []string {
	caller, _ := ctx.Value(tokenKey{}).(*token)
	if caller == nil {
		return nil
	}
	return caller.prefixes
}

// Name returns the name of the caller's token, or "".
func Name(ctx context.Context) string {
	if caller, ok := ctx.Value(tokenKey{}).(*token); ok {
		return caller.name
	}
	return ""
}

// Describe says what the caller may do.
func Describe(ctx context.Context) *delaydv1.Caller {
	caller, ok := ctx.Value(tokenKey{}).(*token)
	if !ok {
		caller = &token{role: admin}
	}
	return &delaydv1.Caller{Name: caller.name, Role: roleNames[caller.role], QueuePrefixes: caller.prefixes, Bulk: caller.role >= write && !caller.noBulk}
}
