package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func TestAPI(t *testing.T) {
	t.Parallel()
	n := start(t, testenv.SQLite(t))
	const invalid, limit = "INVALID_ARGUMENT", "LIMIT_EXCEEDED"
	text := func(n int) string { return `"` + strings.Repeat("x", n-2) + `"` }

	t.Run("every limit is refused clearly, and the value at the limit is taken", func(t *testing.T) {
		q := newQueue(t, n, "")
		for _, c := range []struct{ body, reason, message string }{
			{`{"delay": "1s"}`, invalid, "id: is required"},
			{`{"id": "a b", "delay": "1s"}`, invalid, "use A-Z a-z 0-9 . _ - :"},
			{`{"id": "-a", "delay": "1s"}`, invalid, "starting with a letter or digit"},
			{`{"id": "订单", "delay": "1s"}`, invalid, "use A-Z"},
			{`{"id": ` + text(131) + `, "delay": "1s"}`, limit, "128"},
			{`{"id": "a"}`, invalid, "delay, due_at: one of them is required"},
			{`{"id": "a", "dealy": "1s"}`, invalid, "dealy"},
			{`{"id": "a", "delay": 30}`, invalid, "unit"},
			{`{"id": "a", "delay": "-1s"}`, invalid, "negative"},
			{`{"id": "a", "delay": "3654d"}`, limit, "10 years"},
			{`{"id": "a", "delay": "1s", "due_at": "2030-01-01T00:00:00Z"}`, invalid, "keep one"},
			{`{"id": "a", "due_at": "2030-01-01T00:00:00"}`, invalid, "zone"},
			{`{"id": "a", "due_at": "0001-01-01T00:00:00Z"}`, invalid, "before 2000"},
			{`{"id": "a", "due_at": "1970-01-01T00:00:00Z"}`, invalid, "before 2000"},
			{`{"id": "a", "due_at": "9999-01-01T00:00:00Z"}`, limit, "10 years"},
			{`{"id": "a", "delay": "1s", "payload": ` + text(256<<10+1) + `}`, limit, "256 KiB"},
			{`{"id": "a", "delay": "1s", "content_type": "a/b\r\nX: y"}`, invalid, "content_type"},
		} {
			q.refused("POST /tasks", c.body, 400, c.reason, c.message)
		}
		ids := func(n int) string { return `{"ids": [` + strings.Repeat("1,", n-1) + `1]}` }
		q.refused("POST /tasks:batchCancel", ids(1001), 400, limit, "split the batch")
		q.refused("POST /tasks:batchSchedule", "", 400, invalid, "tasks: is empty")
		q.refused("POST /tasks:batchSchedule", `{"tasks": [{"payload": `+text(4<<20)+`}]}`, 413, limit, "4 MiB")
		q.refused("GET /tasks?page_size=1001", "", 400, limit, "page_size")
		q.refused("GET /tasks?page_token=nonsense", "", 400, invalid, "page_token")
		q.refused("GET "+strings.Repeat("x", 65-len(q.name)), "", 400, limit, "64")
		q.refused("POST x/tasks", `{"id": "a", "delay": "1s"}`, 404, "QUEUE_NOT_FOUND", "create it first")
		assert.Equal(t, "[]", q.ok("GET /tasks", "").at("tasks"))

		q.ok("POST /tasks", `{"id": `+text(130)+`, "delay": "3653d", "payload": `+text(256<<10)+`}`)
		q.ok("POST /tasks:batchCancel", ids(1000))
	})

	t.Run("gRPC passes the same checks", func(t *testing.T) {
		q := newQueue(t, n, "")
		for want, request := range map[string]*delaydv1.ScheduleTaskRequest{
			"one of them is required": {},
			"negative":                {Delay: durationpb.New(-time.Second)},
			"10 years":                {Delay: &durationpb.Duration{Seconds: 1 << 50}},
			"not milliseconds":        {DueAt: &timestamppb.Timestamp{Seconds: time.Now().UnixMilli()}},
			"before 2000":             {DueAt: &timestamppb.Timestamp{}},
		} {
			request.Queue, request.Id = q.name, "a"
			_, err := n.tasks.ScheduleTask(t.Context(), request)
			assert.Equal(t, codes.InvalidArgument, grpcstatus.Code(err))
			assert.ErrorContains(t, err, want)
		}
		_, err := n.tasks.ScheduleTask(t.Context(), &delaydv1.ScheduleTaskRequest{Payload: make([]byte, 4<<20)})
		assert.Equal(t, codes.ResourceExhausted, grpcstatus.Code(err))

		_, err = n.tasks.ScheduleTask(t.Context(), &delaydv1.ScheduleTaskRequest{
			Queue: q.name, Id: "a", Delay: durationpb.New(0), Payload: []byte{0xff, 0}, ContentType: "application/x-protobuf",
		})
		require.NoError(t, err)
		assert.Equal(t, "\xff\x00", q.awaitCallbacks(1)[0].body)
		assert.Equal(t, "/wA=", q.ok("GET /tasks/a", "").at("payload_base64"))
		health, err := healthpb.NewHealthClient(n.conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
		require.NoError(t, err)
		assert.Equal(t, healthpb.HealthCheckResponse_SERVING, health.Status)
	})

	t.Run("a bad item of a batch fails alone", func(t *testing.T) {
		q := newQueue(t, n, "")
		r := q.ok("POST /tasks:batchSchedule", `{"tasks": [{"id": "a", "delay": "1h", "payload": 1}, {"id": "b"}, {"id": "?", "delay": "1h"},
			{"id": "a", "delay": "1h", "payload": 2}, {"id": "c", "delay": "1h", "queue": "other"}, {"id": "a", "delay": "2h", "payload": 1}]}`)
		for i, want := range []string{"true", invalid, invalid, "PAYLOAD_CONFLICT", invalid, "false"} {
			assert.Equal(t, want, r.at(fmt.Sprintf("results.%d.created", i))+r.at(fmt.Sprintf("results.%d.error.reason", i)), i)
		}
		assert.Empty(t, r.at("results.0.task.payload"))
		r = q.ok("POST /tasks:batchCancel", `{"ids": ["?", "a", "b"]}`)
		for i, want := range []string{invalid, "PREVENTED", "TASK_NOT_FOUND"} {
			assert.Equal(t, want, r.at(fmt.Sprintf("results.%d.outcome", i))+r.at(fmt.Sprintf("results.%d.error.reason", i)), i)
		}
	})

	t.Run("lists page across queues", func(t *testing.T) {
		var want, got []string
		for _, q := range []*queue{newQueue(t, n, ""), newQueue(t, n, "")} {
			for _, id := range q.fill("page:", 3, time.Now().Add(time.Hour), 0) {
				want = append(want, q.name+id)
			}
		}
		for token, pages := "", 0; pages == 0 || token != ""; pages++ {
			require.Less(t, pages, 3)
			r := n.call(t, "GET /v1/queues/-/tasks?state=scheduled&id_prefix=page:&page_size=2&page_token="+token, "")
			got = append(got, r.at("tasks.0.queue")+r.at("tasks.0.id"), r.at("tasks.1.queue")+r.at("tasks.1.id"))
			token = r.at("next_page_token")
		}
		assert.Equal(t, want, got)
	})

	t.Run("secrets read back masked, and keep their value when sent back", func(t *testing.T) {
		q := newQueue(t, n, "")
		const secret = "whsec_hunter2AAAAAAAAAAAAAAAAAAAAAAAAA"
		q.ok("PUT ", fmt.Sprintf(`{"signing_secrets": [%q], "http": {"url": %q, "headers": {"X-Key": "hunter2"}, "success_when": {"field": "a", "equals": 0}}}`,
			secret, strings.Replace(q.url, "//", "//u:hunter2@", 1)))
		shown := q.ok("GET ", "")
		assert.NotContains(t, shown.body+n.call(t, "GET /v1/queues", "").body, "hunter2")
		assert.Equal(t, shown.at("signing_secrets"), q.ok("PUT ", shown.body).at("signing_secrets"))
		q.refused("PUT -copy", shown.body, 400, invalid, "is masked")

		q.ok("POST /tasks", `{"id": "a", "delay": "0s"}`)
		got := q.awaitCallbacks(1)[0].header
		assert.Equal(t, "hunter2 Basic dTpodW50ZXIy", got.Get("X-Key")+" "+got.Get("Authorization"))
		assert.Contains(t, q.awaitState("a", "RETRYING").at("last_error"), "success_when")
		q.ok("DELETE ?force=true", "")
		assert.NotContains(t, n.Logs(), "hunter2")
	})

	t.Run("settings that cannot work are refused", func(t *testing.T) {
		q := newQueue(t, n, "")
		const target = `"http": {"url": "http://127.0.0.1:1"`
		for body, message := range map[string]string{
			`{}`: "exactly one target",
			`{` + target + `}, "grpc": {"address": "a:1"}}`:                          "exactly one target",
			`{"http": {"url": "localhost:9000/timeout"}}`:                            "http://",
			`{"grpc": {"address": "http://stock:9000"}}`:                             "a host and a port",
			`{"amqp": {"url": "amqp://127.0.0.1:1"}}`:                                "exchange",
			`{` + target + `, "headers": {"X": "a\nb"}}}`:                            "line break",
			`{` + target + `, "headers": {"webhook-id": "a"}}}`:                      "set by delayd",
			`{` + target + `, "success_when": {"field": "code"}}}`:                   "success_when",
			`{` + target + `}, "signing_secrets": ["secret"]}`:                       "openssl rand",
			`{` + target + `}, "timeout": "0s"}`:                                     "timeout: cannot be 0s",
			`{` + target + `}, "max_concurrency": -1}`:                               "max_concurrency",
			`{` + target + `}, "max_rate": -1}`:                                      "max_rate",
			`{` + target + `}, "retry": {"min_backoff": "1m", "max_backoff": "1s"}}`: "retry.max_backoff",
		} {
			q.refused("PUT ", body, 400, invalid, message)
		}
		defaults := q.put(`"retry": {}`)
		assert.Equal(t, "10s map[max_attempts:100 max_backoff:5m min_backoff:1s schedule:[]] 64 7d",
			defaults.at("timeout")+" "+defaults.at("retry")+" "+defaults.at("max_concurrency")+" "+defaults.at("retention"))
	})
}
