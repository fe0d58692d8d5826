package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/bench/internal/report"
	"github.com/delayd/delayd/bench/internal/tally"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// neighbour is the queue with the backlog. Between trials it is paused.
const neighbour = "neighbour"

// paused stands in for the neighbour's reply time when it is to send nothing.
const paused time.Duration = -1

// fillBySQL stores the row's waiting tasks, and replaces what earlier trials
// took from the backlog. The backend starts afterwards, and finds them in the store.
func (t *trial) fillBySQL(ctx context.Context, d *delayd, first bool, w workload) error {
	if first {
		if err := t.storeModels(ctx, d); err != nil {
			return err
		}
	}
	if first && t.row.waiting > 0 {
		if err := d.mysql.clone(ctx, d.queue, 0, t.row.waiting, time.Now().Add(24*time.Hour)); err != nil {
			return err
		}
	}
	missing := t.overdue - d.backlog.stored + d.backlog.sent
	if w.needs != needsBacklog || missing < t.overdue/100+1 {
		return nil
	}
	d.backlog.stored += missing
	return d.mysql.clone(ctx, neighbour, d.backlog.stored-missing, missing, time.Now().Add(-24*time.Hour))
}

func (t *trial) storeModels(ctx context.Context, d *delayd) error {
	if err := d.start(ctx, t.callback, nil); err != nil {
		return err
	}
	if err := d.putQueue(ctx, neighbour, t.callback); err != nil {
		return err
	}
	if _, err := d.queues().PauseQueue(ctx, &delaydv1.PauseQueueRequest{Name: neighbour}); err != nil {
		return err
	}
	for _, queue := range []string{d.queue, neighbour} {
		if _, err := d.client().Schedule(ctx, queue, "model", 24*time.Hour, tally.Payload(0)); err != nil {
			return err
		}
	}
	return d.Stop()
}

// withNeighbour runs part while the neighbour sends its backlog to a receiver that takes replyTime to answer.
func (t *trial) withNeighbour(ctx context.Context, replyTime time.Duration, part func(sent *atomic.Int64) error) error {
	var sent atomic.Int64
	if replyTime == paused {
		return part(&sent)
	}
	d := t.system.(*delayd)
	slow, release := context.WithCancel(ctx)
	defer release()
	url, err := t.receive(ctx, func(_ int64, at time.Time) {
		if sent.Add(1); replyTime > 0 {
			_ = sleepUntil(slow, at.Add(replyTime)) // or until released
		}
	})
	if err != nil {
		return err
	}
	if err := d.putQueue(ctx, neighbour, url); err != nil {
		return err
	}
	if _, err := d.queues().ResumeQueue(ctx, &delaydv1.ResumeQueueRequest{Name: neighbour}); err != nil {
		return err
	}
	if err = part(&sent); err == nil && sent.Load() == 0 {
		err = errors.New("the queue with the backlog sent nothing")
	}
	_, pauseErr := d.queues().PauseQueue(ctx, &delaydv1.PauseQueueRequest{Name: neighbour})
	d.backlog.sent += int(sent.Load())
	return errors.Join(err, pauseErr)
}

func overdue(ctx context.Context, t *trial) error {
	return t.withNeighbour(ctx, 0, func(sent *atomic.Int64) error {
		return t.timed(ctx, func() (int, error) {
			before := sent.Load()
			err := sleepUntil(ctx, time.Now().Add(t.window))
			return int(sent.Load() - before), err
		})
	})
}

func beside(replyTime time.Duration) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		return t.withNeighbour(ctx, replyTime, func(*atomic.Int64) error {
			if err := lateness(1000)(ctx, t); err != nil {
				return err
			}
			return t.acceptBeside(ctx, lasting(t.duration))
		})
	}
}

func postpone(ctx context.Context, t *trial) error {
	d := t.system.(*delayd)
	return t.timed(ctx, func() (int, error) {
		start := time.Now()
		op, err := d.tasks().BulkPostponeTasks(ctx, &delaydv1.BulkPostponeRequest{
			Queue: d.queue, Filter: &delaydv1.TaskFilter{}, OperationId: rand.Text(), By: durationpb.New(time.Hour),
		})
		for changed, progress := int64(0), time.Now(); err == nil && !op.GetDone(); {
			if op.GetChanged() > changed {
				changed, progress = op.GetChanged(), time.Now()
			} else if time.Since(progress) > patience {
				return 0, fmt.Errorf("the operation stalled after %d tasks", changed)
			}
			time.Sleep(100 * time.Millisecond)
			op, err = d.tasks().GetOperation(ctx, &delaydv1.GetOperationRequest{Queue: d.queue, Id: op.GetId()})
		}
		if err == nil && op.GetChanged() < int64(t.row.waiting) {
			err = fmt.Errorf("only %d of %d tasks were moved", op.GetChanged(), t.row.waiting)
		}
		t.values[report.Seconds] = time.Since(start).Seconds()
		return int(op.GetChanged()), err
	})
}
