package api

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// scheduleCall is a request that names a schedule, and the queue that it is in.
type scheduleCall interface {
	proto.Message
	GetQueue() string
	GetName() string
}

// describeScheduleCall says what a call asks for, and returns the function that says what it came to.
func (s *Service) describeScheduleCall(ctx context.Context, call scheduleCall, q *queue.Queue) (asked string, outcome describer, err error) {
	before := &recurrence.Schedule{}
	if q != nil {
		if before, err = s.Recurring.GetSchedule(ctx, q.Num, call.GetName()); err != nil {
			return "", nil, err
		}
	}
	subject, old := "schedule "+task.Quote(call.GetName()), fieldsOfSchedule(s.scheduleOf(before))
	put, _ := call.(*delaydv1.Schedule)
	return joinDetail(subject, fieldsOfSchedule(put).String()), func(_ context.Context, reply any) (string, bool) {
		after, exists := reply.(*delaydv1.Schedule)
		now := fieldsOfSchedule(after)
		switch {
		case !exists:
			return joinDetail(subject, "deleted", old.String()), true
		case before.State == recurrence.Absent:
			return joinDetail(subject, "created", now.String()), true
		}
		all := maps.Clone(old)
		maps.Copy(all, now)
		maps.DeleteFunc(all, func(path, _ string) bool { return old[path] == now[path] })
		changes := all.each(func(path string) string { return path + ": " + old.shown(path) + " -> " + now.shown(path) })
		return joinDetail(subject, changes), !after.UpdatedAt.AsTime().Equal(before.UpdatedAt.Time()) || changes != ""
	}, nil
}

// fieldsOfSchedule shows only a digest of the payload, which may hold secrets.
func fieldsOfSchedule(schedule *delaydv1.Schedule) fields {
	if schedule == nil {
		return fields{}
	}
	shown := proto.CloneOf(schedule)
	shown.Payload, shown.NextTimes, shown.LastRun = nil, nil, nil
	f := fieldsOf(shown)
	if len(schedule.Payload) > 0 {
		f["payload"] = fmt.Sprintf("%d bytes (sha256 %.4x)", len(schedule.Payload), sha256.Sum256(schedule.Payload))
	}
	return f
}
