package backends_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// node is a client of one node.
type node struct {
	delaydv1.TaskServiceClient
	delaydv1.QueueServiceClient
	conn    *grpc.ClientConn
	metrics string
}

func connect(t *testing.T, httpAddr, grpcAddr string) node {
	conn, err := grpc.NewClient(grpcAddr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return node{delaydv1.NewTaskServiceClient(conn), delaydv1.NewQueueServiceClient(conn), conn, "http://" + httpAddr + "/metrics"}
}

// queue is a queue, and the receiver of its callbacks. An early callback fails the test.
type queue struct {
	t        *testing.T
	name     string
	node     node // where calls go
	receiver *httptest.Server

	mu    sync.Mutex
	calls map[string][]call
	reply func(attempt int, w http.ResponseWriter)
}

type call struct {
	at, due time.Time
	key     string
}

func (c call) late() time.Duration { return c.at.Sub(c.due) }

func newQueue(t *testing.T, n node, timeout time.Duration) *queue {
	q := &queue{t: t, name: rand.Text(), node: n, calls: map[string][]call{}}
	q.receiver = httptest.NewServer(http.HandlerFunc(q.receive))
	t.Cleanup(q.receiver.Close)
	_, err := n.PutQueue(t.Context(), &delaydv1.Queue{
		Name: q.name, Http: &delaydv1.HttpTarget{Url: q.receiver.URL}, Timeout: durationpb.New(timeout),
		Retry: &delaydv1.RetryPolicy{MinBackoff: durationpb.New(300 * time.Millisecond)},
	})
	require.NoError(t, err)
	return q
}

// The store runs on this machine, so the receiver's clock is the store's.
func (q *queue) receive(w http.ResponseWriter, r *http.Request) {
	id := r.Header.Get("Delayd-Task-Id")
	due, err := time.Parse(time.RFC3339, r.Header.Get("Delayd-Due-At"))
	assert.NoError(q.t, err)
	c := call{at: time.Now(), due: due, key: r.Header.Get("Idempotency-Key")}
	assert.GreaterOrEqual(q.t, c.late(), time.Duration(0), "%s came early", id)
	q.mu.Lock()
	q.calls[id] = append(q.calls[id], c)
	attempt, reply := len(q.calls[id]), q.reply
	q.mu.Unlock()
	if reply != nil {
		reply(attempt, w)
	}
}

func (q *queue) replyWith(reply func(attempt int, w http.ResponseWriter)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reply = reply
}

func (q *queue) callsTo(id string) []call {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.calls[id])
}

func (q *queue) schedule(id string, delay time.Duration) {
	q.t.Helper()
	_, err := q.node.ScheduleTask(q.t.Context(), &delaydv1.ScheduleTaskRequest{Queue: q.name, Id: id, Delay: durationpb.New(delay)})
	require.NoError(q.t, err)
}

func (q *queue) reschedule(id string, delay time.Duration) {
	q.t.Helper()
	_, err := q.node.RescheduleTask(q.t.Context(), &delaydv1.RescheduleTaskRequest{Queue: q.name, Id: id, Delay: durationpb.New(delay)})
	require.NoError(q.t, err)
}

// series schedules count tasks, a step apart, and returns their ids.
func (q *queue) series(prefix string, count int, first time.Time, step time.Duration) (ids []string) {
	q.t.Helper()
	var specs []*delaydv1.ScheduleTaskRequest
	for i := range count {
		ids = append(ids, fmt.Sprintf("%s-%d", prefix, i))
		specs = append(specs, &delaydv1.ScheduleTaskRequest{Id: ids[i], DueAt: timestamppb.New(first.Add(time.Duration(i) * step))})
	}
	for batch := range slices.Chunk(specs, task.MaxBatch) {
		reply, err := q.node.BatchScheduleTasks(q.t.Context(), &delaydv1.BatchScheduleTasksRequest{Queue: q.name, Tasks: batch})
		require.NoError(q.t, err)
		for _, result := range reply.Results {
			require.True(q.t, result.GetCreated(), result.Error)
		}
	}
	return ids
}

// await waits until each task has been called back count times, and returns the last of each.
func (q *queue) await(count int, ids ...string) (last []call) {
	q.t.Helper()
	for _, id := range ids {
		eventually(q.t, id+" is called back", func() bool { return len(q.callsTo(id)) >= count })
		last = append(last, q.callsTo(id)[count-1])
	}
	return last
}

// awaitOnce waits for the tasks' callbacks, and requires that none has come twice.
func (q *queue) awaitOnce(ids ...string) []call {
	q.t.Helper()
	calls := q.await(1, ids...)
	for _, id := range ids {
		require.Len(q.t, q.callsTo(id), 1, id)
	}
	return calls
}

// wakeups returns delayd_wakeups_total for this queue, summed over nodes.
func (q *queue) wakeups(source string, nodes ...node) (sum int) {
	q.t.Helper()
	series := regexp.MustCompile(`delayd_wakeups_total\{queue="` + q.name + `",source="` + source + `"\} (\d+)`)
	for _, n := range nodes {
		var text []byte
		eventually(q.t, "a node has room for a scrape", func() bool {
			reply, err := http.Get(n.metrics)
			require.NoError(q.t, err)
			defer reply.Body.Close()
			text, err = io.ReadAll(reply.Body)
			require.NoError(q.t, err)
			return reply.StatusCode == http.StatusOK
		})
		if match := series.FindSubmatch(text); match != nil {
			count, err := strconv.Atoi(string(match[1]))
			require.NoError(q.t, err)
			sum += count
		}
	}
	return sum
}

// settle waits until the backend has woken a task. From then on, the read with
// which a node starts on a queue cannot do the backend's work for it.
func (q *queue) settle(nodes ...node) {
	q.t.Helper()
	before := q.wakeups("backend", nodes...)
	eventually(q.t, "the backend wakes a task", func() bool {
		id := "settle-" + rand.Text()
		q.schedule(id, 100*time.Millisecond)
		q.await(1, id)
		return q.wakeups("backend", nodes...) > before
	})
}
