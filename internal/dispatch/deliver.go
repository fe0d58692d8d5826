package dispatch

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

func (c *courier) start(q *queue.Queue, jobs []job) {
	if q.Pull != nil {
		c.handBack(c.pullers.serve(jobs))
	} else {
		c.workers.add(jobs, c.work)
	}
}

// work delivers jobs for as long as there are any for this worker.
func (c *courier) work(j job, target *sharedTarget) {
	for target != nil {
		size := len(j.task.Payload)
		time.Sleep(time.Until(j.notBefore))
		report, quick := task.Report{Result: task.Released}, false
		// A node that was stopped for a while must not send what is another's by now.
		if time.Since(j.claimed) < startWithin {
			report = c.deliver(j, target)
			quick = report.Took < aheadTime
		}
		c.conclude(j, report)
		j, target = c.workers.next(target, quick, size)
		c.changed.raise()
	}
}

func (c *courier) deliver(j job, target task.Target) task.Report {
	t, now := j.task, j.now()
	ctx, span := tracing.Tracer().Start(tracing.Continue(context.Background(), t.Traceparent), "deliver "+j.queue.Name,
		trace.WithSpanKind(trace.SpanKindClient))
	defer span.End()
	ctx, cancel := context.WithTimeout(ctx, j.queue.Timeout)
	defer cancel()

	sent := time.Now()
	report := target.Deliver(ctx, task.Attempt{Task: t, Now: now, Traceparent: tracing.Traceparent(ctx)})
	report.Took = time.Since(sent)
	if !j.queue.DisableHold && c.queue.Load().Pull == nil && c.hold.observe(t, now, report, j.probe) {
		report.Result = task.Held
	}

	c.lateness.Observe(now.Sub(t.NextAttemptAt).Seconds())
	c.duration.Observe(report.Took.Seconds())
	tracing.Describe(span, j.queue.Name, t, report)
	c.logAttempt(ctx, t, report)
	return report
}

func (c *courier) logAttempt(ctx context.Context, t *task.Task, report task.Report) {
	level := slog.LevelDebug
	if report.Error != "" && c.logBudget.Allow() {
		level = slog.LevelWarn
	}
	if !c.log.Enabled(ctx, level) {
		return
	}
	attrs := []any{"id", t.ID, "attempt", t.Attempts, "result", report.Result.String(), "took", report.Took}
	if report.Error != "" {
		attrs = append(attrs, "error", report.Error)
	}
	if id := tracing.ID(ctx); id != "" {
		attrs = append(attrs, "trace_id", id)
	}
	c.log.Log(ctx, level, "attempt", attrs...)
}
