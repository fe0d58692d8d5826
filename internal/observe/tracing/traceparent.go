// Package tracing carries a trace across a task's wait, as a W3C traceparent in its row.
package tracing

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

const header = "traceparent"

// Tracer returns delayd's tracer. Until one is set up, it only passes traces on.
func Tracer() trace.Tracer { return otel.Tracer("github.com/delayd/delayd") }

// Continue returns ctx within the trace that traceparent names. As the standard
// asks, one that is malformed is ignored.
func Continue(ctx context.Context, traceparent string) context.Context {
	if traceparent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{header: traceparent})
}

// Traceparent returns ctx's place in its trace, or "".
func Traceparent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[header]
}

// ID returns the id of ctx's trace for a log line, or "".
func ID(ctx context.Context) string {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		return span.TraceID().String()
	}
	return ""
}
