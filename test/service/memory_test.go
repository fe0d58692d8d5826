package service_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	crowd     = 128
	maxMemory = 512 << 20
)

// largePayload is JSON, of which 16 make a batch of 4 MB.
var largePayload = []byte(`"` + strings.Repeat("x", 250_000) + `"`)

// startMeasured starts a node whose peak memory is checked when the test ends.
func startMeasured(t *testing.T) *node {
	n := &node{Node: testenv.DelaydWith(t, testenv.Options{NoRace: true}, "--store", testenv.Store(t))}
	n.conn = connectTo(t, n)
	n.tasks = delaydv1.NewTaskServiceClient(n.conn)
	t.Cleanup(func() {
		process, err := procfs.NewProc(n.Pid())
		require.NoError(t, err)
		usage, err := process.NewStatus()
		require.NoError(t, err)
		t.Logf("the node's peak was %d MiB", usage.VmHWM>>20)
		assert.Positive(t, usage.VmHWM)
		assert.Less(t, usage.VmHWM, uint64(maxMemory))
	})
	return n
}

func connectTo(t *testing.T, n *node, options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient(n.GRPCAddr, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func largeBatch(queue string, caller int) *delaydv1.BatchScheduleTasksRequest {
	batch := &delaydv1.BatchScheduleTasksRequest{Queue: queue}
	for i := range 16 {
		batch.Tasks = append(batch.Tasks, &delaydv1.ScheduleTaskRequest{Id: fmt.Sprint(caller, "-", i), Delay: durationpb.New(time.Hour), Payload: largePayload})
	}
	return batch
}

// sendLarge posts a batch of 4 MB, and reports whether it was taken rather than refused as OVERLOADED.
func sendLarge(q *queue, caller int, chunked bool) bool {
	var parts net.Buffers
	for i := range 16 {
		parts = append(parts, fmt.Appendf(nil, `},{"id": "%d-%d", "delay": "1h", "payload": `, caller, i), largePayload)
	}
	parts[0] = append([]byte(`{"tasks": [`), parts[0][2:]...)
	parts = append(parts, []byte("}]}"))
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	request, _ := http.NewRequestWithContext(q.t.Context(), http.MethodPost, q.URL+"/v1/queues/"+q.name+"/tasks:batchSchedule", &parts)
	if !chunked {
		request.ContentLength = int64(length)
	}
	// As many clients do, it reads nothing until it has sent everything.
	conn, err := net.Dial("tcp", q.HTTPAddr)
	if !assert.NoError(q.t, err) {
		return false
	}
	defer conn.Close()
	if !assert.NoError(q.t, cmp.Or(conn.SetDeadline(time.Now().Add(patience)), request.Write(conn))) {
		return false
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if !assert.NoError(q.t, err) {
		return false
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode == http.StatusOK {
		return assert.Equal(q.t, 16, bytes.Count(body, []byte(`"SCHEDULED"`)), "%.300s", body)
	}
	assert.Equal(q.t, "429 OVERLOADED", fmt.Sprint(response.StatusCode, " ", reply{body: string(body)}.at("details.0.reason")), "%.300s", body)
	return false
}

func takenOrOverloaded(t *testing.T, err error) bool {
	if err != nil {
		assert.Equal(t, codes.ResourceExhausted, grpcstatus.Code(err), err)
		details := grpcstatus.Convert(err).Details()
		if assert.Len(t, details, 1) {
			assert.Equal(t, "OVERLOADED", details[0].(*errdetails.ErrorInfo).Reason)
		}
	}
	return err == nil
}

// smallCallsWork schedules a task each way, as the Go client does over gRPC, and sees both come on time.
func (q *queue) smallCallsWork() {
	before := len(q.received())
	q.ok("POST /tasks", fmt.Sprintf(`{"id": "rest-%d", "delay": "0s", "payload": "%s"}`, before, strings.Repeat("x", 10_000)))
	q.fill(fmt.Sprint("grpc-", before), 1, time.Now(), 0)
	for _, c := range q.awaitCallbacks(before + 2)[before:] {
		assert.Less(q.t, c.at.Sub(c.due), 5*time.Second+slack, c.id)
	}
}

func TestACrowdOfLargeBatchesIsAnsweredInBoundedMemory(t *testing.T) {
	overGRPC := func(conn *grpc.ClientConn, q *queue, caller int, options ...grpc.CallOption) bool {
		ctx, cancel := context.WithTimeout(q.t.Context(), patience)
		defer cancel()
		_, err := delaydv1.NewTaskServiceClient(conn).BatchScheduleTasks(ctx, largeBatch(q.name, caller), options...)
		return takenOrOverloaded(q.t, err)
	}
	for name, send := range map[string]func(q *queue, caller int) bool{
		"REST":                   func(q *queue, caller int) bool { return sendLarge(q, caller, false) },
		"REST in chunks":         func(q *queue, caller int) bool { return sendLarge(q, caller, true) },
		"gRPC":                   func(q *queue, caller int) bool { return overGRPC(connectTo(q.t, q.node), q, caller) },
		"gRPC on one connection": func(q *queue, caller int) bool { return overGRPC(q.conn, q, caller) },
		"gRPC compressed":        func(q *queue, caller int) bool { return overGRPC(q.conn, q, caller, grpc.UseCompressor(gzip.Name)) },
	} {
		t.Run(name, func(t *testing.T) {
			n := startMeasured(t)
			large, other := newQueue(t, n, ""), newQueue(t, n, "")
			var callers sync.WaitGroup
			defer callers.Wait()
			var answered, taken atomic.Int32
			for caller := range crowd {
				callers.Go(func() {
					if send(large, caller) {
						taken.Add(1)
					}
					answered.Add(1)
				})
			}
			for answered.Load() < crowd {
				other.smallCallsWork()
			}
			t.Logf("%d batches were taken", taken.Load())
			assert.Positive(t, taken.Load())
			assert.Equal(t, fmt.Sprint(16*taken.Load()), large.ok("GET /stats", "").at("counts.scheduled"), "a refused batch leaves nothing")
			assert.True(t, send(large, crowd), "the room came back")
		})
	}
}

func TestABatchOfCountlessEmptyItemsIsRefusedUndecoded(t *testing.T) {
	n := startMeasured(t)
	batch := &delaydv1.BatchScheduleTasksRequest{Queue: "q"}
	batch.ProtoReflect().SetUnknown(bytes.Repeat([]byte{0x12, 0}, 2_000_000)) // field 2, of no length
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			_, err := n.tasks.BatchScheduleTasks(t.Context(), batch)
			assert.ErrorContains(t, err, "tasks: has 2000000 items, over the limit of 1,000")
		})
	}
	callers.Wait()
}

// stalling is a connection that stops sending after so many bytes.
type stalling struct {
	net.Conn
	left    int
	stalled func()
}

func (s *stalling) Write(p []byte) (int, error) {
	if s.left -= len(p); s.left < 0 {
		s.stalled()
		return len(p), nil
	}
	return s.Conn.Write(p)
}

func TestSendersThatStallGiveUpTheirRoom(t *testing.T) {
	const enoughToFill = 4
	for name, stall := range map[string]func(q *queue) (answer func() string){
		"REST": func(q *queue) func() string {
			conn, err := net.Dial("tcp", q.HTTPAddr)
			require.NoError(q.t, err)
			q.t.Cleanup(func() { conn.Close() })
			require.NoError(q.t, conn.SetDeadline(time.Now().Add(patience)))
			fmt.Fprintf(conn, "POST /v1/queues/%s/tasks:batchSchedule HTTP/1.1\r\nHost: localhost\r\nContent-Length: 4000000\r\nExpect: 100-continue\r\n\r\n", q.name)
			replies := bufio.NewReader(conn)
			line, _ := replies.ReadString('\n')
			require.Contains(q.t, line, "100 Continue", "it has room")
			return func() string {
				rest, _ := io.ReadAll(replies)
				return string(rest)
			}
		},
		"gRPC": func(q *queue) func() string {
			stalled, ended := make(chan struct{}), make(chan error, 1)
			conn := connectTo(q.t, q.node, grpc.WithContextDialer(func(_ context.Context, address string) (net.Conn, error) {
				conn, err := net.Dial("tcp", address) // more than a window can leave only once it has room
				return &stalling{conn, 1 << 20, sync.OnceFunc(func() { close(stalled) })}, err
			}))
			go func() {
				_, err := delaydv1.NewTaskServiceClient(conn).BatchScheduleTasks(q.t.Context(), largeBatch(q.name, 0))
				ended <- err
			}()
			<-stalled
			return func() string { return fmt.Sprint(<-ended) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := newQueue(t, startMeasured(t), "")
			answers := make(chan string, enoughToFill)
			for range enoughToFill {
				answer := stall(q)
				go func() { answers <- answer() }()
			}
			q.smallCallsWork()
			q.ok("POST /tasks", fmt.Sprintf(`{"id": "one-payload", "delay": "1h", "payload": %s}`, largePayload))
			await(t, "room for a large batch", func() bool { return sendLarge(q, 1, false) })
			select {
			case answer := <-answers:
				assert.Contains(t, answer, "arrived too slowly")
			case <-time.After(patience / 4):
				assert.Fail(t, "no sender was cut off")
			}
		})
	}
}

// deaf is a connection that reads nothing once it is told to.
type deaf struct {
	net.Conn
	stopped *atomic.Bool
	until   <-chan struct{}
}

func (d deaf) Read(p []byte) (int, error) {
	if d.stopped.Load() {
		<-d.until
	}
	return d.Conn.Read(p)
}

func TestRepliesThatNobodyReadsAreBounded(t *testing.T) {
	const replies = 2000 // of 250 KB
	q := newQueue(t, startMeasured(t), "")
	q.ok("POST /tasks", fmt.Sprintf(`{"id": "large", "delay": "1h", "payload": %s}`, largePayload))
	get := &delaydv1.GetTaskRequest{Queue: q.name, Id: "large"}

	var stopped atomic.Bool
	conn := connectTo(t, q.node, grpc.WithContextDialer(func(_ context.Context, address string) (net.Conn, error) {
		conn, err := net.Dial("tcp", address)
		return deaf{conn, &stopped, t.Context().Done()}, err
	}))
	_, err := delaydv1.NewTaskServiceClient(conn).GetTask(t.Context(), get)
	require.NoError(t, err)
	stopped.Store(true)
	for range replies {
		go func() { _, _ = delaydv1.NewTaskServiceClient(conn).GetTask(t.Context(), get) }()
	}
	ended := regexp.MustCompile(fmt.Sprintf(`code="OK",method="GetTask"} %d|code="Canceled",method="GetTask"|reason="overloaded"`, replies+1))
	await(t, "the replies to be made or given up", func() bool { return ended.MatchString(q.call(t, "GET /metrics", "").body) })
	q.smallCallsWork()
	await(t, "room for a large reply", func() bool {
		_, err := q.tasks.GetTask(t.Context(), get)
		return takenOrOverloaded(t, err)
	})
	// More than there is room for, so each must give its room back.
	for range 100 {
		_, err := q.tasks.GetTask(t.Context(), get, grpc.UseCompressor(gzip.Name))
		require.NoError(t, err)
		q.ok("GET /tasks/large", "")
	}
}
