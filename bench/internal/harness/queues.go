package harness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/bench/internal/report"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	queueCount = 10_000
	busyQueues = 100
	// untilAsleep lets the node settle after the queues were written.
	untilAsleep = 75 * time.Second
)

func merchant(n int) string { return fmt.Sprintf("merchant-%05d", n) }

// makeQueues gives each queue one far-off task, and records how long the first tenth and the last took to create.
func (t *trial) makeQueues(ctx context.Context, d *delayd) error {
	each := func(from, to int, do func(context.Context, string) error) (time.Duration, error) {
		var taken atomic.Int64
		began := time.Now()
		_, err := repeat(ctx, 8, until(time.Time{}), func(ctx context.Context) (int, error) {
			n := from + int(taken.Add(1)) - 1
			if n >= to {
				return 0, nil
			}
			return 1, do(ctx, merchant(n))
		})
		return time.Since(began), err
	}
	const tenth = queueCount / 10
	for from := 0; from < queueCount; from += tenth {
		took, err := each(from, from+tenth, func(ctx context.Context, name string) error { return d.putQueue(ctx, name, t.callback) })
		if err != nil {
			return err
		}
		if t.values[report.LastQueues] = took.Seconds(); from == 0 {
			t.values[report.FirstQueues] = took.Seconds()
		}
	}
	_, err := each(0, queueCount, func(ctx context.Context, name string) error {
		task := t.farOff()
		_, err := d.client().ScheduleAt(ctx, name, task.ID, task.Due, task.Payload)
		return err
	})
	if err != nil {
		return err
	}
	return sleepUntil(ctx, time.Now().Add(untilAsleep))
}

// manyQueues measures idling, and then lateness and a scrape under load, since the queues take long to make.
func manyQueues(ctx context.Context, t *trial) error {
	d := t.system.(*delayd)
	if err := t.makeQueues(ctx, d); err != nil {
		return err
	}
	if err := idle(ctx, t); err != nil {
		return err
	}
	d.spread = func(task Task) string { return merchant(int(task.Number%busyQueues) * (queueCount / busyQueues)) }
	defer func() { d.spread = nil }()
	if err := lateness(1000)(ctx, t); err != nil {
		return err
	}
	began := time.Now()
	_, err := d.scrape(0)
	t.values[report.Scrape] = millis(time.Since(began))
	if err == nil {
		err = t.resumeElsewhere(ctx, d)
	}
	t.values[report.Memory+"service"] = readUsage(d)["service"].peakMB
	return err
}

// resumeElsewhere records the longest time from a resume, written as another node would write it, to the callback of an overdue task.
func (t *trial) resumeElsewhere(ctx context.Context, d *delayd) error {
	const name, resumes = "resumed", 8
	arrived := make(chan time.Time, resumes)
	callback, err := t.receive(ctx, func(_ int64, at time.Time) { arrived <- at })
	if err == nil {
		err = d.putQueue(ctx, name, callback)
	}
	for i := 0; i < resumes && err == nil; i++ {
		if _, err := d.queues().PauseQueue(ctx, &delaydv1.PauseQueueRequest{Name: name}); err != nil {
			return err
		}
		task := t.task(time.Now())
		if err := d.scheduleIn(ctx, name, []Task{task}); err != nil {
			return err
		}
		time.Sleep(time.Second + rand.N(time.Second)) // for the node to have dropped the task's hint
		began := time.Now()
		if _, err := d.mysql.DB.ExecContext(ctx, "UPDATE delayd_queues SET paused = 0, updated_at = ? WHERE name = ?", began.UnixMilli(), name); err != nil {
			return err
		}
		select {
		case at := <-arrived:
			t.values[report.Change] = max(t.values[report.Change], millis(at.Sub(began)))
		case <-time.After(patience):
			err = errors.New("a resumed queue sent nothing")
		}
	}
	return err
}
