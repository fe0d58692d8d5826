// Package service_test runs delayd as its users do: real processes, real servers, a real receiver.
package service_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// patience bounds every wait. No test depends on how long one takes.
const patience = 2 * time.Minute

type node struct {
	*testenv.Node
	conn   *grpc.ClientConn
	tasks  delaydv1.TaskServiceClient
	queues delaydv1.QueueServiceClient
}

func start(t *testing.T, store string, args ...string) *node {
	n := &node{Node: testenv.Delayd(t, append(args, "--store", store)...)}
	var err error
	n.conn, err = grpc.NewClient(n.GRPCAddr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { n.conn.Close() })
	n.tasks, n.queues = delaydv1.NewTaskServiceClient(n.conn), delaydv1.NewQueueServiceClient(n.conn)
	return n
}

type reply struct {
	status int
	body   string
}

// at returns the value at a dotted path, as text.
func (r reply) at(path string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(r.body))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return ""
	}
	for step := range strings.SplitSeq(path, ".") {
		if list, ok := value.([]any); ok {
			if i, _ := strconv.Atoi(step); i < len(list) {
				value = list[i]
				continue
			}
		}
		object, _ := value.(map[string]any)
		if value = object[step]; value == nil {
			return ""
		}
	}
	return fmt.Sprint(value)
}

func (r reply) time(t *testing.T, path string) time.Time {
	at, err := time.Parse(time.RFC3339, r.at(path))
	require.NoError(t, err, r.body)
	return at
}

// call sends "METHOD /path" as curl -d would.
func (n *node) call(t *testing.T, route, body string) reply {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, n.URL+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply{response.StatusCode, string(text)}
}

type callback struct {
	at, due time.Time
	id, key string
	attempt int
	body    string
	header  http.Header
}

// queue is a queue with a receiver of its own.
type queue struct {
	t *testing.T
	*node
	name, url string

	mu        sync.Mutex
	callbacks []callback
	answer    func(callback, http.ResponseWriter)
}

// newQueue takes settings as the inside of a JSON object.
func newQueue(t *testing.T, n *node, settings string) *queue {
	q := &queue{t: t, node: n, name: fmt.Sprint("q", time.Now().UnixNano())}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := callback{at: time.Now(), id: r.Header.Get("Delayd-Task-Id"), key: r.Header.Get("Idempotency-Key"), header: r.Header}
		c.due, _ = time.Parse(time.RFC3339, r.Header.Get("Delayd-Due-At"))
		c.attempt, _ = strconv.Atoi(r.Header.Get("Delayd-Attempt"))
		body, _ := io.ReadAll(r.Body)
		c.body = string(body)
		assert.False(t, c.at.Before(c.due), "%s came early", c.id)
		q.mu.Lock()
		q.callbacks = append(q.callbacks, c)
		answer := q.answer
		q.mu.Unlock()
		if answer != nil {
			answer(c, w)
		}
	}))
	t.Cleanup(receiver.Close)
	q.url = receiver.URL
	q.put(settings)
	return q
}

func (q *queue) put(settings string) reply {
	return q.ok("PUT ", fmt.Sprintf(`{%s, "http": {"url": %q}}`, cmp.Or(settings, `"timeout": "1m"`), q.url))
}

// do sends "METHOD rest" to the queue's own path.
func (q *queue) do(route, body string) reply {
	return q.call(q.t, strings.Replace(route, " ", " /v1/queues/"+q.name, 1), body)
}

func (q *queue) ok(route, body string) reply {
	q.t.Helper()
	r := q.do(route, body)
	require.Equal(q.t, http.StatusOK, r.status, "%s: %s", route, r.body)
	return r
}

func (q *queue) refused(route, body string, status int, reason, message string) {
	q.t.Helper()
	r := q.do(route, body)
	assert.Equal(q.t, status, r.status, "%s: %.300s", route, r.body)
	assert.Equal(q.t, reason, r.at("details.0.reason"), route)
	assert.Contains(q.t, r.at("message"), message, route)
}

func (q *queue) answerWith(answer func(callback, http.ResponseWriter)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.answer = answer
}

func status(code int) func(callback, http.ResponseWriter) {
	return func(_ callback, w http.ResponseWriter) { w.WriteHeader(code) }
}

// stall makes the receiver hang until the returned function is called.
func (q *queue) stall() (release func()) {
	released := make(chan struct{})
	q.answerWith(func(callback, http.ResponseWriter) { <-released })
	release = sync.OnceFunc(func() { close(released) })
	q.t.Cleanup(release)
	return release
}

func (q *queue) received() []callback {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.callbacks)
}

func (q *queue) byID() map[string][]callback {
	byID := map[string][]callback{}
	for _, c := range q.received() {
		byID[c.id] = append(byID[c.id], c)
	}
	return byID
}

func (q *queue) awaitCallbacks(n int) []callback {
	q.t.Helper()
	await(q.t, fmt.Sprint(n, " callbacks"), func() bool { return len(q.received()) >= n })
	return q.received()
}

// awaitField waits until a GET shows a value, and returns that reply.
func (q *queue) awaitField(route, path string, want any) (r reply) {
	q.t.Helper()
	await(q.t, fmt.Sprintf("%s of %s to be %v", path, route, want), func() bool {
		r = q.do("GET "+route, "")
		return r.at(path) == fmt.Sprint(want)
	})
	return r
}

func (q *queue) awaitState(id, state string) reply {
	q.t.Helper()
	return q.awaitField("/tasks/"+id, "state", state)
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// fill schedules n tasks, one every step from first.
func (q *queue) fill(prefix string, n int, first time.Time, step time.Duration) (ids []string) {
	var tasks []*delaydv1.ScheduleTaskRequest
	for i := range n {
		ids = append(ids, fmt.Sprintf("%s%05d", prefix, i))
		tasks = append(tasks, &delaydv1.ScheduleTaskRequest{Id: ids[i], DueAt: timestamppb.New(first.Add(time.Duration(i) * step))})
	}
	for batch := range slices.Chunk(tasks, 500) {
		r, err := q.tasks.BatchScheduleTasks(q.t.Context(), &delaydv1.BatchScheduleTasksRequest{Queue: q.name, Tasks: batch}, grpc.WaitForReady(true))
		require.NoError(q.t, err)
		for _, result := range r.Results {
			require.True(q.t, result.GetCreated(), "%v", result)
		}
	}
	return ids
}

// wakeups returns how many of the queue's claims on a node had a source.
func (q *queue) wakeups(n *node, source string) int {
	_, rest, _ := strings.Cut(n.call(q.t, "GET /metrics", "").body, fmt.Sprintf("delayd_wakeups_total{queue=%q,source=%q} ", q.name, source))
	value, _, _ := strings.Cut(rest, "\n")
	count, _ := strconv.Atoi(value)
	return count
}
