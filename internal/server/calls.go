package server

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/observe/metrics"
	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/task"
)

// calls traces, counts and logs the API's calls, and survives their panics.
type calls struct {
	log     *slog.Logger
	metrics *metrics.Metrics
	tracer  trace.Tracer
	// Apart, so that a stranger's refusals cannot crowd out the node's own failures.
	refusals, refusedSchedules, failures *rate.Limiter
}

func newCalls(log *slog.Logger, m *metrics.Metrics) *calls {
	return &calls{
		log: log, metrics: m, tracer: tracing.Tracer(),
		refusals: rate.NewLimiter(1, 10), refusedSchedules: rate.NewLimiter(1, 10), failures: rate.NewLimiter(1, 10),
	}
}

// observe is the outermost interceptor.
func (c *calls) observe(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	if access.IsOpen(info.FullMethod) {
		return handler(ctx, request) // probes would drown the rest
	}
	if parents := metadata.ValueFromIncomingContext(ctx, "traceparent"); len(parents) == 1 {
		ctx = tracing.Continue(ctx, parents[0])
	}
	began, method := time.Now(), info.FullMethod[strings.LastIndexByte(info.FullMethod, '/')+1:]
	ctx, span := c.tracer.Start(ctx, info.FullMethod[1:], trace.WithSpanKind(trace.SpanKindServer))
	defer func() {
		if cause := recover(); cause != nil {
			if c.failures.Allow() {
				c.log.Error("a call panicked", "method", method, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			}
			reply, err = nil, status.Error(codes.Internal, "delayd has hit a bug; its log has the details")
		}
		code := status.Code(err)
		if err != nil && ctx.Err() != nil { // the caller gave up, which is no failure of the node's
			code = status.FromContextError(ctx.Err()).Code()
		}
		c.metrics.Calls.WithLabelValues(method, code.String()).Inc()
		if span.IsRecording() {
			queue, id := subjectOf(request)
			span.SetAttributes(attribute.String("delayd.queue", queue), attribute.String("delayd.task_id", id), attribute.String("delayd.code", code.String()))
			if isFailure(code) {
				span.SetStatus(otelcodes.Error, status.Convert(err).Message())
			}
		}
		span.End()
		c.refusedItems(ctx, request, reply)
		c.logCall(ctx, method, request, code, err, time.Since(began))
	}()
	return handler(ctx, request)
}

func (c *calls) logCall(ctx context.Context, method string, request any, code codes.Code, err error, took time.Duration) {
	level := slog.LevelDebug
	if isFailure(code) && c.failures.Allow() {
		level = slog.LevelError
	} else if code == codes.PermissionDenied && c.refusals.Allow() {
		level = slog.LevelWarn
	}
	if !c.log.Enabled(ctx, level) {
		return
	}
	queue, id := subjectOf(request)
	attrs := []any{"method", method, "code", code.String(), "took", took}
	for _, pair := range [][2]string{
		{"queue", queue}, {"id", id}, {"token", access.Name(ctx)}, {"error", status.Convert(err).Message()}, {"trace_id", tracing.ID(ctx)},
	} {
		if pair[1] != "" {
			attrs = append(attrs, pair[0], pair[1])
		}
	}
	c.log.Log(ctx, level, "call", attrs...)
}

// refused notes a call that was turned away on its headers, or for want of room.
func (c *calls) refused(ctx context.Context, err error, attrs ...any) {
	c.metrics.Refused.WithLabelValues(strings.ToLower(string(task.ReasonOf(err)))).Inc()
	if c.refusals.Allow() {
		c.log.WarnContext(ctx, "refused a call", append(attrs, "error", err)...)
	}
}

// isFailure tells the node's failures from its callers' mistakes.
func isFailure(code codes.Code) bool {
	return code == codes.Internal || code == codes.Unknown || code == codes.Unavailable || code == codes.ResourceExhausted
}

// subjectOf returns the queue and the id that a request names. They are unchecked, so it shortens them.
func subjectOf(request any) (queue, id string) {
	switch r := request.(type) {
	case interface{ GetQueue() string }:
		queue = r.GetQueue()
	case interface{ GetName() string }:
		queue = r.GetName()
	}
	if r, ok := request.(interface{ GetId() string }); ok {
		id = r.GetId()
	}
	return task.Excerpt(queue), task.Excerpt(id)
}
