package compat_test

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// What a store can hold from schema 3 on: parked and erased tasks, fair queues, batches, and schedules that skip overlaps.

const heldTasks = 30

func (n node) populateFlow(url string) {
	ctx, db := n.t.Context(), open(n.t, url)
	n.ok(n.PutQueue(ctx, &delaydv1.Queue{Name: "held", Http: &delaydv1.HttpTarget{Url: "http://127.0.0.1:1/"}, Fair: true, MaxBatch: 4}))
	for i := range heldTasks {
		n.ok(n.ScheduleTask(ctx, schedule("held", fmt.Sprintf("merchant-%d:order-%d", i%3, i), 0)))
	}
	require.Eventually(n.t, func() bool {
		var parked int
		return db.QueryRow("SELECT COUNT(*) FROM delayd_tasks WHERE state = ?", task.Parked).Scan(&parked) == nil && parked > 0
	}, time.Minute, 20*time.Millisecond)

	n.ok(n.ScheduleTask(ctx, schedule("workers", "erased", time.Hour)))
	n.ok(n.EraseTask(ctx, &delaydv1.EraseTaskRequest{Queue: "workers", Id: "erased"}))
	n.ok(n.PutSchedule(ctx, &delaydv1.Schedule{Queue: "recurring", Name: "alone", Every: durationpb.New(time.Hour), Overlap: delaydv1.Schedule_SKIP}))
	// As a node records it when the store's clock steps an hour forward.
	n.ok(db.Exec("INSERT INTO delayd_clock_jumps (jumped_to, jumped_by) VALUES (?, 3600000)", time.Now().Add(-time.Hour).UnixMilli()))
}

func (n node) finishFlow() {
	n.ok(n.PutQueue(n.t.Context(), &delaydv1.Queue{Name: "held", Pull: &delaydv1.PullTarget{}, Timeout: durationpb.New(10 * time.Minute)}))
	for leased := 0; leased < heldTasks; {
		for _, lease := range n.lease("held") {
			assert.Equal(n.t, payload(lease.Task.Id), string(lease.Task.Payload))
			leased++
		}
	}
	again, err := n.ScheduleTask(n.t.Context(), schedule("workers", "erased", 0))
	require.NoError(n.t, err)
	assert.False(n.t, again.Created, "an erased task still holds its id")
}
