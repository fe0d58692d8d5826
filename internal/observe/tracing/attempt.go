package tracing

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/delayd/delayd/internal/task"
)

// EndLease records the span of a running task's attempt, which a worker has had. Only
// the node that ends the attempt knows its result, so the span is made then, in hindsight.
func EndLease(queue string, t *task.Task, report task.Report) context.Context {
	ctx, span := Tracer().Start(Continue(context.Background(), t.Traceparent), "deliver "+queue,
		trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(time.Now().Add(-report.Took)))
	defer span.End()
	Describe(span, queue, t, report)
	return ctx
}

// Describe says on an attempt's span whose it was, and how it ended.
func Describe(span trace.Span, queue string, t *task.Task, report task.Report) {
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(attribute.String("delayd.queue", queue), attribute.String("delayd.task_id", t.ID),
		attribute.Int("delayd.attempt", t.Attempts), attribute.String("delayd.result", report.Result.String()))
	if report.Error != "" {
		span.SetStatus(codes.Error, report.Error)
	}
}
