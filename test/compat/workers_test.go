package compat_test

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// What a store can hold from schema 2 on: leases, replaced tasks, named requests, undo and recurring schedules.

func replacing(payload string) *delaydv1.ScheduleTaskRequest {
	request := schedule("workers", "replaced", time.Hour)
	request.Payload, request.IfExists, request.RequestId = []byte(payload), delaydv1.ScheduleTaskRequest_REPLACE, "reopen"
	return request
}

func moving(delay time.Duration, requestID string) *delaydv1.RescheduleTaskRequest {
	return &delaydv1.RescheduleTaskRequest{Queue: "workers", Id: "moved", Delay: durationpb.New(delay), RequestId: requestID}
}

func (n node) lease(queue string) []*delaydv1.Lease {
	reply, err := n.LeaseTasks(n.t.Context(), &delaydv1.LeaseTasksRequest{Queue: queue, MaxTasks: 100, Wait: durationpb.New(20 * time.Second)})
	require.NoError(n.t, err)
	require.NotEmpty(n.t, reply.Leases)
	return reply.Leases
}

func (n node) populateWorkers() {
	ctx, d := n.t.Context(), durationpb.New
	for _, q := range []*delaydv1.Queue{
		{Name: "workers", Pull: &delaydv1.PullTarget{}, Timeout: d(12 * time.Second), Retention: d(task.MaxDelay),
			Retry: &delaydv1.RetryPolicy{Schedule: []*durationpb.Duration{d(time.Second), d(time.Minute)}}},
		{Name: "recurring", Pull: &delaydv1.PullTarget{}},
		{Name: "exact", Grpc: &delaydv1.GrpcTarget{Address: "127.0.0.1:1"}, Exact: true, ExpireAfter: d(time.Hour)},
	} {
		n.ok(n.PutQueue(ctx, q))
	}
	n.ok(n.PutSchedule(ctx, &delaydv1.Schedule{Queue: "recurring", Name: "often", Every: d(5 * time.Second), Payload: []byte(payload("often"))}))
	n.ok(n.PutSchedule(ctx, &delaydv1.Schedule{
		Queue: "recurring", Name: "nightly", Cron: "30 2 * * *", TimeZone: "Europe/Berlin", CatchUp: delaydv1.Schedule_ALL}))
	n.ok(n.PauseSchedule(ctx, &delaydv1.PauseScheduleRequest{Queue: "recurring", Name: "nightly"}))

	for _, id := range []string{"replaced", "moved", "undoable", "undone"} {
		n.ok(n.ScheduleTask(ctx, schedule("workers", id, time.Hour)))
	}
	n.ok(n.ScheduleTask(ctx, replacing(`"second"`)))
	n.ok(n.RescheduleTask(ctx, moving(2*time.Hour, "first")))
	n.ok(n.RescheduleTask(ctx, moving(3*time.Hour, "second")))
	for _, id := range []string{"undoable", "undone"} {
		n.ok(n.BulkCancelTasks(ctx, &delaydv1.BulkRequest{
			Queue: "workers", Filter: &delaydv1.TaskFilter{IdPrefix: id}, OperationId: id, MaxMatched: new(int64(1))}))
		n.awaitOperation("workers", id)
	}
	n.ok(n.UndoOperation(ctx, &delaydv1.UndoOperationRequest{Queue: "workers", Id: "undone"}))
	n.awaitOperation("workers", "undo-undone")
	n.ok(n.ScheduleTask(ctx, schedule("workers", "leased", 0)))
	n.lease("workers")
}

// checkRemembered runs on a node that dispatches nothing.
func (n node) checkRemembered() {
	ctx, before := n.t.Context(), n.view()
	n.ok(n.ScheduleTask(ctx, replacing(`"second"`)))
	n.ok(n.RescheduleTask(ctx, moving(2*time.Hour, "first")))
	for _, name := range []string{"workers/replaced", "workers/moved"} {
		assert.Equal(n.t, before["task "+name], n.view()["task "+name], "a request that comes again changes nothing")
	}
	undo, err := n.UndoOperation(ctx, &delaydv1.UndoOperationRequest{Queue: "workers", Id: "undoable", DryRun: true})
	require.NoError(n.t, err)
	assert.EqualValues(n.t, 1, undo.Matched)
}

func (n node) finishWorkers() {
	began := time.Now()
	for acked := false; !acked; {
		for _, lease := range n.lease("workers") {
			n.ok(n.AckTasks(n.t.Context(), &delaydv1.AckTasksRequest{
				Queue: "workers", Results: []*delaydv1.AckTasksRequest_Result{{Id: lease.Task.Id, Receipt: lease.Receipt}}}))
			acked = acked || lease.Task.Id == "leased"
		}
	}
	assert.EqualValues(n.t, 2, n.await("workers", "leased", delaydv1.Task_SUCCEEDED).Attempts)

	require.EventuallyWithT(n.t, func(t *assert.CollectT) {
		made, err := n.ListTasks(n.t.Context(), &delaydv1.ListTasksRequest{Queue: "recurring", IncludePayload: true})
		require.NoError(t, err)
		for _, occurrence := range made.Tasks {
			if occurrence.CreatedAt.AsTime().After(began) && string(occurrence.Payload) == payload("often") {
				return
			}
		}
		t.Errorf("the schedule has made no new occurrence")
	}, time.Minute, 100*time.Millisecond)
}
