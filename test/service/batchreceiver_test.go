package service_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/delayd/delayd/internal/task/batch"
	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// batchQueue is a queue whose receiver takes batches, by HTTP or gRPC. Each task of a batch counts as a callback.
type batchQueue struct {
	*queue
	delaydv1.UnimplementedCallbackServiceServer

	sizes  []int // of the requests so far
	result resultFunc
}

// resultFunc returns the JSON fields of a task's result besides its key, or one of the two constants.
type resultFunc func(callback) string

const (
	leaveOut  = "leave it out"
	failBatch = "fail the whole request"
)

func allSucceed(callback) string { return "" }

// opener makes a test's queue, given settings as the inside of a JSON object.
type opener func(settings string, result resultFunc) *batchQueue

// overBoth runs a test for each protocol, on one node.
func overBoth(t *testing.T, test func(t *testing.T, open opener)) {
	t.Parallel()
	n := start(t, testenv.MySQL(t))
	for _, protocol := range []string{"HTTP", "gRPC"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(t, func(settings string, result resultFunc) *batchQueue {
				q := &batchQueue{queue: &queue{t: t, node: n, name: protocol}, result: result}
				target := httpTargetOf(t, q)
				if protocol == "gRPC" {
					target = grpcTargetOf(t, q)
				}
				q.ok("PUT ", `{"timeout": "1m", `+settings+", "+target+"}")
				return q
			})
		})
	}
}

// httpTargetOf serves a receiver, and returns the queue's setting for it.
func httpTargetOf(t *testing.T, receiver http.Handler) string {
	server := httptest.NewServer(receiver)
	t.Cleanup(server.Close)
	return fmt.Sprintf(`"http": {"url": %q}`, server.URL)
}

func grpcTargetOf(t *testing.T, receiver delaydv1.CallbackServiceServer) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	delaydv1.RegisterCallbackServiceServer(server, receiver)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return fmt.Sprintf(`"grpc": {"address": %q}`, listener.Addr())
}

func (q *batchQueue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	tasks, err := batch.Decode(body)
	assert.NoError(q.t, err)
	assert.Equal(q.t, fmt.Sprint(len(tasks)), r.Header.Get("Delayd-Batch"))
	var callbacks []callback
	for _, t := range tasks {
		callbacks = append(callbacks, callback{
			id: t.ID, key: t.Key, attempt: t.Attempt, due: t.DueAt, body: string(t.Bytes()), header: http.Header{"Traceparent": {t.Traceparent}},
		})
	}
	reply, err := q.reply(callbacks)
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
	}
	_, _ = io.WriteString(w, reply)
}

func (q *batchQueue) DeliverBatch(_ context.Context, r *delaydv1.DeliverBatchRequest) (*delaydv1.DeliverBatchResponse, error) {
	var callbacks []callback
	for _, t := range r.Tasks {
		callbacks = append(callbacks, callback{
			id: t.TaskId, key: t.Key, attempt: int(t.Attempt), due: t.DueAt.AsTime(), body: string(t.Payload), header: http.Header{"Traceparent": {t.Traceparent}},
		})
	}
	response := &delaydv1.DeliverBatchResponse{}
	reply, err := q.reply(callbacks)
	return response, cmp.Or(err, protojson.Unmarshal([]byte(reply), response))
}

func (q *batchQueue) reply(callbacks []callback) (string, error) {
	now := time.Now()
	q.mu.Lock()
	q.sizes = append(q.sizes, len(callbacks))
	for _, c := range callbacks {
		assert.False(q.t, now.Before(c.due), "%s came early", c.id)
		c.at = now
		q.callbacks = append(q.callbacks, c)
	}
	q.mu.Unlock()

	var results []string
	for _, c := range callbacks {
		switch fields := q.result(c); fields {
		case failBatch:
			return "", fmt.Errorf("%s fails its batch", c.id)
		case leaveOut:
		default:
			results = append(results, "{"+strings.TrimSuffix(fmt.Sprintf(`"key": %q,%s`, c.key, fields), ",")+"}")
		}
	}
	return `{"results": [` + strings.Join(results, ",") + `]}`, nil
}

func (q *batchQueue) largest() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Max(q.sizes)
}

// atOnce has the tasks that schedule makes fall due together.
func (q *queue) atOnce(schedule func()) {
	q.ok("POST :pause", "")
	schedule()
	q.ok("POST :resume", "")
}

// attemptResults returns how each of a task's attempts ended.
func (q *queue) attemptResults(id string) (results []string) {
	t, err := q.tasks.GetTask(q.t.Context(), &delaydv1.GetTaskRequest{Queue: q.name, Id: id})
	require.NoError(q.t, err)
	for _, event := range t.History {
		results = append(results, event.Result.String())
	}
	return results
}
