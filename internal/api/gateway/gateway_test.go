package gateway_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/delayd/delayd/internal/api/gateway"
	"github.com/delayd/delayd/internal/api/inflight"
	"github.com/delayd/delayd/internal/task"
	api "github.com/delayd/delayd/proto"
	pb "github.com/delayd/delayd/proto/delayd/v1"
)

// call is what reached the gRPC server.
type call struct {
	method   string
	request  proto.Message
	metadata metadata.MD
}

type node struct {
	*grpc.ClientConn
	budget *inflight.Budget
}

func (n node) Budget() *inflight.Budget { return n.budget }

// serve puts a gateway before a gRPC server that records each call and gives one answer.
func serve(t *testing.T, reply proto.Message, failure error) (http.Handler, chan call) {
	calls := make(chan call, 100)
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
		md, _ := metadata.FromIncomingContext(ctx)
		calls <- call{info.FullMethod[strings.LastIndex(info.FullMethod, "/")+1:], request.(proto.Message), md}
		return reply, failure
	}))
	pb.RegisterTaskServiceServer(server, pb.UnimplementedTaskServiceServer{})
	pb.RegisterQueueServiceServer(server, pb.UnimplementedQueueServiceServer{})
	pb.RegisterClockServiceServer(server, pb.UnimplementedClockServiceServer{})
	pb.RegisterScheduleServiceServer(server, pb.UnimplementedScheduleServiceServer{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	handler, err := gateway.New(node{conn, inflight.New(func(context.Context, error) {})}, true)
	require.NoError(t, err)
	return handler, calls
}

// request reads "METHOD target body", and labels the body as curl -d does.
func request(line string) *http.Request {
	method, rest, _ := strings.Cut(line, " ")
	target, body, _ := strings.Cut(rest, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

func send(handler http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

// refusal checks the form of an error reply, and returns its message.
func refusal(t *testing.T, w *httptest.ResponseRecorder, httpStatus int, code codes.Code, reason task.Reason) string {
	t.Helper()
	assert.Equal(t, httpStatus, w.Code, w.Body)
	assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
	assert.Equal(t, "nosniff", w.Header().Get("X-Content-Type-Options"))
	var reply map[string]any
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &reply))
	message, _ := reply["message"].(string)
	assert.Equal(t, map[string]any{"code": float64(code), "message": message, "details": []any{
		map[string]any{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": string(reason), "domain": "delayd"},
	}}, reply)
	return message
}

func TestRequestsBecomeMessages(t *testing.T) {
	handler, calls := serve(t, &emptypb.Empty{}, nil)
	for line, want := range map[string]proto.Message{
		`POST /v1/queues/q/tasks {"id": 7, "delay": "30m", "payload": {"a": "b=c&d"}}`: &pb.ScheduleTaskRequest{
			Queue: "q", Id: "7", Delay: durationpb.New(30 * time.Minute), Payload: []byte(`{"a": "b=c&d"}`),
		},
		`GET /v1/queues/-/tasks?state=dead&idPrefix=007&page_size=5`: &pb.ListTasksRequest{Queue: "-", State: pb.Task_DEAD, IdPrefix: "007", PageSize: 5},
		`GET /v1/queues/q/tasks?state=&page_size=&page_token=`:       &pb.ListTasksRequest{Queue: "q"},
		`DELETE /v1/queues/q?force=true {}`:                          &pb.DeleteQueueRequest{Name: "q", Force: true},
		`PUT /v1/queues/copy {"name": "original"}`:                   &pb.Queue{Name: "copy"},
		`POST /v1/queues/q/tasks/7:cancel {"id": 7, "queue": "q"}`:   &pb.CancelTaskRequest{Queue: "q", Id: "7"},

		`GET /v1/queues/q/tasks/a:b`:                &pb.GetTaskRequest{Queue: "q", Id: "a:b"},
		`GET /v1/queues/q/tasks/a%3Ab`:              &pb.GetTaskRequest{Queue: "q", Id: "a:b"},
		`GET /v1/queues/q/tasks/a%253Ab`:            &pb.GetTaskRequest{Queue: "q", Id: "a%3Ab"},
		`GET /v1/queues/q/tasks/a%2Fb`:              &pb.GetTaskRequest{Queue: "q", Id: "a/b"},
		`GET /v1/queues/q/tasks/a:`:                 &pb.GetTaskRequest{Queue: "q", Id: "a:"},
		`GET /v1/queues/q/tasks/a:cancel`:           &pb.GetTaskRequest{Queue: "q", Id: "a:cancel"},
		`POST /v1/queues/q/tasks/a:b:cancel`:        &pb.CancelTaskRequest{Queue: "q", Id: "a:b"},
		`POST /v1/queues/q/tasks/a:cancel:cancel`:   &pb.CancelTaskRequest{Queue: "q", Id: "a:cancel"},
		`POST /v1/queues/q/tasks/a%3Acancel:cancel`: &pb.CancelTaskRequest{Queue: "q", Id: "a:cancel"},
		`POST /v1/queues/q/tasks/a:cancel:replay`:   &pb.ReplayTaskRequest{Queue: "q", Id: "a:cancel"},
	} {
		w := send(handler, request(line))
		require.Equal(t, http.StatusOK, w.Code, "%s: %s", line, w.Body)
		got := (<-calls).request
		assert.True(t, proto.Equal(want, got), "%s became %T %[2]v", line, got)
	}
}

func TestEveryRouteInOpenAPIReachesItsRPC(t *testing.T) {
	handler, calls := serve(t, &emptypb.Empty{}, nil)
	spec, err := openapi3.NewLoader().LoadFromData(api.OpenAPI)
	require.NoError(t, err)
	require.NotZero(t, spec.Paths.Len())
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			w := send(handler, request(method+" "+strings.NewReplacer("{", "", "}", "").Replace(path)))
			require.Equal(t, http.StatusOK, w.Code, w.Body)
			assert.Equal(t, operation.OperationID, (<-calls).method)
		}
	}
	var reply any
	require.NoError(t, json.Unmarshal(send(handler, request("GET /v1/none")).Body.Bytes(), &reply))
	assert.NoError(t, spec.Components.Schemas["Error"].Value.VisitJSON(reply))
}

func TestAReplyKeepsItsPayload(t *testing.T) {
	handler, _ := serve(t, &pb.Task{State: pb.Task_SCHEDULED, Payload: []byte(`{"n": 1234567890123456789}`)}, nil)
	w := send(handler, request("GET /v1/queues/q/tasks/a"))
	assert.Contains(t, w.Body.String(), `"state":"SCHEDULED","attempts":0,"payload":{"n": 1234567890123456789},`)
	assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
	assert.Equal(t, "nosniff", w.Header().Get("X-Content-Type-Options"))
}

func TestOnlyTheTokenAndTheTraceAreForwarded(t *testing.T) {
	handler, calls := serve(t, &emptypb.Empty{}, nil)
	r := request("GET /v1/queues")
	for _, name := range []string{"Authorization", "Traceparent", "Tracestate", "Cookie", "Grpc-Metadata-Actor"} {
		r.Header.Set(name, "value of "+name)
	}
	require.Equal(t, http.StatusOK, send(handler, r).Code)
	got := (<-calls).metadata
	for _, name := range []string{"Authorization", "Traceparent", "Tracestate"} {
		assert.Equal(t, []string{"value of " + name}, got.Get(name))
	}
	assert.Empty(t, got.Get("actor"))
	assert.Empty(t, got.Get("grpcgateway-cookie"))
}

func TestBadInputIsRefusedBeforeTheCall(t *testing.T) {
	handler, calls := serve(t, &emptypb.Empty{}, nil)
	for line, want := range map[string]string{
		`POST /v1/queues/q/tasks {"dealy": "30m"}`:        `dealy: is not a field; did you mean "delay"?`,
		`POST /v1/queues/q/tasks id=a&delay=30m`:          `body: is not JSON`,
		`POST /v1/queues/q/tasks {"queue": "other"}`:      `queue: is "other" here but "q" in the path`,
		`POST /v1/queues/q/tasks/a:cancel {"id": "b"}`:    `id: is "b" here but "a" in the path`,
		`POST /v1/queues/q:pause {"name": "other"}`:       `name: is "other" here but "q" in the path`,
		`GET /v1/queues/q/tasks?queue=other`:              `queue: is "other" here but "q" in the path`,
		`POST /v1/queues/q/tasks:bulkCancel?dry_run=true`: `put "dry_run" in the JSON body`,
		`DELETE /v1/queues/q {"force": true}`:             `body: a DELETE takes none`,
		`GET /v1/queues/q/tasks?status=DEAD`:              `status: is not a field; did you mean "state"?`,
		`GET /v1/queues/q/tasks?state=DEAD&state=RUNNING`: `state: is given twice`,
		`GET /v1/queues/q/tasks?page_size=ten`:            `page_size: `,
		`GET /v1/queues/q/tasks?state=DEAD;page_size=1`:   `query: invalid semicolon`,
		`GET /v1/queues/q?force=true`:                     `force: is not a field`,
		`GET /v1/queues/q/tasks/%ff`:                      `id: "\xff" in the path is not UTF-8`,
	} {
		assert.Contains(t, refusal(t, send(handler, request(line)), http.StatusBadRequest, codes.InvalidArgument, task.InvalidArgument), want)
	}
	assert.Empty(t, calls)
}

func TestABodyOverTheLimitIsRefused(t *testing.T) {
	handler, _ := serve(t, &emptypb.Empty{}, nil)
	post := func(body io.Reader, length int64) *httptest.ResponseRecorder {
		r := httptest.NewRequest(http.MethodPost, "/v1/queues/q/tasks", body)
		r.ContentLength = length
		return send(handler, r)
	}
	full := strings.Repeat(" ", task.MaxRequest)
	assert.Equal(t, http.StatusOK, post(strings.NewReader(full), task.MaxRequest).Code)
	unread := iotest.ErrReader(io.ErrUnexpectedEOF)
	for _, w := range []*httptest.ResponseRecorder{post(unread, task.MaxRequest+1), post(strings.NewReader(full+" "), -1)} {
		assert.Contains(t, refusal(t, w, http.StatusRequestEntityTooLarge, codes.ResourceExhausted, task.LimitExceeded), "4 MiB")
	}
	assert.Contains(t, refusal(t, post(unread, 10), http.StatusBadRequest, codes.InvalidArgument, task.InvalidArgument), "did not arrive whole")
}

func TestAWrongRouteOrMethodSaysSo(t *testing.T) {
	handler, calls := serve(t, &emptypb.Empty{}, nil)
	for line, want := range map[string]string{
		"GET /v1/queue/q":                  `there is no route "/v1/queue/q"`,
		"POST /v1/queues/q/tasks/a/cancel": "{id}:cancel",
		"POST /v1/queues/q/tasks/":         "drop the last slash",
	} {
		assert.Contains(t, refusal(t, send(handler, request(line)), http.StatusNotFound, codes.NotFound, task.RouteNotFound), want)
	}
	for line, allowed := range map[string]string{
		"POST /v1/queues/q":                  "GET, PUT, DELETE",
		"PUT /v1/queues/q/tasks":             "GET, POST",
		"DELETE /v1/queues/q/tasks/a":        "GET",
		"POST /v1/queues/q/tasks/a:cancle":   "GET",
		"POST /v1/queues/q/tasks/a%3Acancel": "GET",
	} {
		w := send(handler, request(line))
		assert.Contains(t, refusal(t, w, http.StatusMethodNotAllowed, codes.Unimplemented, task.RouteNotFound), "takes "+allowed+", not")
		assert.Equal(t, allowed, w.Header().Get("Allow"))
	}
	assert.Empty(t, calls)
}

func TestAnEscapedColonBeforeAnActionIsNamed(t *testing.T) {
	handler, calls := serve(t, &emptypb.Empty{}, nil)
	for _, path := range []string{"q/tasks/order-1%3Acancel", "q/tasks/a%3ab%3areplay", "q%3Apause", "q/tasks%3AbatchCancel"} {
		assert.Contains(t, send(handler, request("POST /v1/queues/"+path)).Body.String(), "%3A is a colon within a name", path)
	}
	assert.Empty(t, calls)
}

func TestAServiceErrorKeepsItsCodeReasonAndText(t *testing.T) {
	const text = `id: no task "<b>&"`
	notFound, err := status.New(codes.NotFound, text).WithDetails(&errdetails.ErrorInfo{Reason: string(task.TaskNotFound), Domain: "delayd"})
	require.NoError(t, err)
	handler, _ := serve(t, nil, notFound.Err())
	assert.Equal(t, text, refusal(t, send(handler, request("GET /v1/queues")), http.StatusNotFound, codes.NotFound, task.TaskNotFound))

	handler, _ = serve(t, nil, status.Error(codes.Unauthenticated, "no token"))
	w := send(handler, request("GET /v1/queues"))
	refusal(t, w, http.StatusUnauthorized, codes.Unauthenticated, task.Unauthenticated)
	assert.Equal(t, "Bearer", w.Header().Get("WWW-Authenticate"))
}
