package ops_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	traceID     = "0123456789abcdef0123456789abcdef"
	callerSpan  = "00000000000000aa"
	traceparent = "00-" + traceID + "-" + callerSpan + "-01"
)

// tracedNode starts a node with a queue "q", and returns that queue's callbacks.
func tracedNode(t *testing.T, env []string, args ...string) (*testenv.Node, <-chan http.Header) {
	node := testenv.DelaydWith(t, testenv.Options{Env: env}, append(args, "--log-level", "debug")...)
	target, callbacks := receiver(t)
	target.Start()
	must(t, node, "PUT", "/v1/queues/q", `{"http": {"url": "`+target.URL+`"}}`)
	return node, callbacks
}

func TestWithNoCollectorATraceStillReachesTheCallback(t *testing.T) {
	t.Parallel()
	shopURL := testenv.SQLite(t)
	shop := testenv.OpenApplication(t, shopURL, outbox.MySQLSchema, outbox.SQLiteSchema)
	node, callbacks := tracedNode(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="}, "--outbox", shopURL)
	must(t, node, "POST", "/v1/queues/q/tasks", `{"id": "rest", "delay": "0s"}`, "Traceparent", traceparent)
	require.Equal(t, traceparent, next(t, callbacks).Get("Traceparent"))

	_, err := delaydv1.NewTaskServiceClient(dial(t, node, nil)).ScheduleTask(metadata.AppendToOutgoingContext(t.Context(), "traceparent", traceparent),
		&delaydv1.ScheduleTaskRequest{Queue: "q", Id: "grpc", Delay: durationpb.New(0)})
	require.NoError(t, err)
	require.Equal(t, traceparent, next(t, callbacks).Get("Traceparent"))

	_, err = shop.Exec("INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, traceparent) VALUES ('schedule', 'q', 'outbox', 0, ?)", traceparent)
	require.NoError(t, err)
	require.Equal(t, traceparent, next(t, callbacks).Get("Traceparent"))

	must(t, node, "POST", "/v1/queues/q/tasks", `{"id": "malformed", "delay": "0s"}`, "Traceparent", "nonsense")
	require.Empty(t, next(t, callbacks).Get("Traceparent"))
}

// collector receives OTLP, by either protocol, and keeps the spans of traceID.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	spans chan *tracepb.Span
}

func (c *collector) Export(_ context.Context, r *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	for _, resource := range r.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				if fmt.Sprintf("%x", span.TraceId) == traceID && strings.Contains(resource.Resource.String(), `"timeouts"`) {
					c.spans <- span
				}
			}
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *collector) listen(t *testing.T, protocol string) (url string) {
	if protocol == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		server := grpc.NewServer()
		collectorpb.RegisterTraceServiceServer(server, c)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return "http://" + listener.Addr().String()
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collectorpb.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); assert.NoError(t, err) && assert.NoError(t, proto.Unmarshal(body, &request)) {
			_, _ = c.Export(r.Context(), &request)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOneTraceRunsFromTheCallToTheCallback(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			c := &collector{spans: make(chan *tracepb.Span, 100)}
			node, callbacks := tracedNode(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.listen(t, protocol), "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol,
				"OTEL_SERVICE_NAME=timeouts", "OTEL_BSP_SCHEDULE_DELAY=50"})
			must(t, node, "POST", "/v1/queues/q/tasks", `{"id": "1", "delay": "0s"}`, "Traceparent", traceparent)

			schedule, deliver := next(t, c.spans), next(t, c.spans)
			if schedule.Name == "deliver q" {
				schedule, deliver = deliver, schedule
			}
			require.Equal(t, "delayd.v1.TaskService/ScheduleTask", schedule.Name)
			require.Equal(t, callerSpan, fmt.Sprintf("%x", schedule.ParentSpanId))
			require.Equal(t, schedule.SpanId, deliver.ParentSpanId)
			require.Equal(t, fmt.Sprintf("00-%s-%x-01", traceID, deliver.SpanId), next(t, callbacks).Get("Traceparent"))
			testenv.AwaitLog(t, node, `"msg":"call".*"trace_id":"`+traceID)
			testenv.AwaitLog(t, node, `"msg":"attempt".*"trace_id":"`+traceID)
		})
	}
}

func TestAPulledAttemptHasItsSpanAndItsLogLines(t *testing.T) {
	t.Parallel()
	c := &collector{spans: make(chan *tracepb.Span, 100)}
	node, _ := tracedNode(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.listen(t, "http/protobuf"), "OTEL_SERVICE_NAME=timeouts", "OTEL_BSP_SCHEDULE_DELAY=50"})
	must(t, node, "PUT", "/v1/queues/q", `{"pull": {}, "timeout": "30m", "retry": {"schedule": ["1ms"]}}`)
	must(t, node, "POST", "/v1/queues/q/tasks", `{"id": "1", "delay": "0s", "traceparent": "`+traceparent+`"}`)
	tasks := delaydv1.NewTaskServiceClient(dial(t, node, nil))
	attempt := func(result *delaydv1.AckTasksRequest_Result) *tracepb.Span {
		reply, err := tasks.LeaseTasks(t.Context(), &delaydv1.LeaseTasksRequest{Queue: "q", Wait: durationpb.New(30 * time.Second)})
		require.NoError(t, err)
		require.Len(t, reply.Leases, 1)
		result.Id, result.Receipt = "1", reply.Leases[0].Receipt
		_, err = tasks.AckTasks(t.Context(), &delaydv1.AckTasksRequest{Queue: "q", Results: []*delaydv1.AckTasksRequest_Result{result}})
		require.NoError(t, err)
		span := next(t, c.spans)
		assert.Equal(t, "deliver q "+callerSpan, fmt.Sprintf("%s %x", span.Name, span.ParentSpanId))
		return span
	}
	assert.Contains(t, attempt(&delaydv1.AckTasksRequest_Result{Extend: durationpb.New(time.Millisecond)}).Status.GetMessage(), "the lease ran out")
	assert.Equal(t, "no stock", attempt(&delaydv1.AckTasksRequest_Result{Error: new("no stock")}).Status.GetMessage())
	testenv.AwaitLog(t, node, `"level":"WARN","msg":"attempt".*"attempt":2,"result":"failed".*"trace_id":"`+traceID)
	testenv.AwaitLog(t, node, `"level":"ERROR","msg":"task is dead".*"error":"no stock"`)
}
