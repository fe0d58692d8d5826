package ops_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/delayd/delayd/internal/conn/redisconn"
	"github.com/delayd/delayd/internal/testenv"
)

func TestTheTargetCertificateIsRenewedWithoutARestart(t *testing.T) {
	t.Parallel()
	server, client, renewed := newIdentity(t), newIdentity(t), newIdentity(t)
	node := testenv.Delayd(t, "--target-ca", server.file, "--target-cert", client.file, "--target-key", client.file)
	callBack := func(trusted identity, id string) {
		target, callbacks := receiver(t)
		target.TLS = &tls.Config{Certificates: server.pair, ClientCAs: trusted.roots, ClientAuth: tls.RequireAndVerifyClientCert}
		target.StartTLS()
		must(t, node, "PUT", "/v1/queues/"+id, `{"http": {"url": "`+target.URL+`"}}`)
		must(t, node, "POST", "/v1/queues/"+id+"/tasks", `{"id": "1", "delay": "0s"}`)
		require.Equal(t, id, next(t, callbacks).Get("Delayd-Queue"))
	}
	callBack(client, "before")
	text, err := os.ReadFile(renewed.file)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(client.file, append([]byte("\uFEFF"), text...), 0o600))
	callBack(renewed, "after")
}

func TestOddTracingVariablesAreOnlyWarnings(t *testing.T) {
	t.Parallel()
	c := &collector{spans: make(chan *tracepb.Span, 100)}
	url := c.listen(t, "http/protobuf")
	node, _ := tracedNode(t, []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + url, "OTEL_EXPORTER_OTLP_PROTOCOL=thrift", "OTEL_EXPORTER_OTLP_TIMEOUT=10s", "OTEL_TRACES_SAMPLER=xray",
		"OTEL_RESOURCE_ATTRIBUTES=team,service.name=timeouts,", "OTEL_BSP_SCHEDULE_DELAY=50", "OTEL_BSP_MAX_QUEUE_SIZE=-1",
	})
	must(t, node, "POST", "/v1/queues/q/tasks", `{"id": "1", "delay": "1h"}`, "Traceparent", traceparent)
	assert.Equal(t, "delayd.v1.TaskService/ScheduleTask", next(t, c.spans).Name)
	for _, warning := range []string{"OTEL_EXPORTER_OTLP_PROTOCOL", "OTEL_RESOURCE_ATTRIBUTES", "unsupported sampler"} {
		testenv.AwaitLog(t, node, `"WARN".*`+warning)
	}
	assert.NotRegexp(t, `(?m)^[^{\n]`, node.Logs(), "every line is JSON")

	node, _ = tracedNode(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + strings.TrimPrefix(url, "http://")})
	testenv.AwaitLog(t, node, `"WARN".*spans will not be exported.*must be a URL`)
}

func TestAReceiverThatSnoozesForNothingIsNamedInTheLog(t *testing.T) {
	t.Parallel()
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Delayd-Snooze", "0s") }))
	defer target.Close()
	node := testenv.Delayd(t)
	must(t, node, "PUT", "/v1/queues/q", `{"http": {"url": "`+target.URL+`"}}`)
	must(t, node, "POST", "/v1/queues/q/tasks", `{"id": "spinner", "delay": "0s"}`)
	testenv.AwaitLog(t, node, `"WARN".*keeps snoozing.*"id":"spinner".*"wait":"2s"`)
}

func TestJunkInRedisIsLoggedAndCounted(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	node := testenv.Delayd(t, "--backend", "zset", "--redis", server.URL)
	client, err := redisconn.New(server.URL)
	require.NoError(t, err)
	defer client.Close()
	var sets []string
	require.Eventually(t, func() bool { sets = client.Keys(t.Context(), "delayd:*:due:*").Val(); return len(sets) > 0 }, patience, often)
	require.NoError(t, client.Do(t.Context(), "ZADD", sets[0], 1, "not ours", 2, "nor this").Err())
	require.Eventually(t, func() bool {
		return strings.Contains(must(t, node, "GET", "/metrics", ""), "\ndelayd_backend_junk_total 2\n")
	}, patience, often)
	testenv.AwaitLog(t, node, `"WARN".*dropped a message.*not ours`)
	assert.NotContains(t, node.Logs(), "nor this", "the log takes one a minute")
}

func TestDeathsInManyQueuesFitARobotsLimits(t *testing.T) {
	t.Parallel()
	messages := make(chan string, 100)
	robot := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message struct{ Text struct{ Content string } }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&message))
		messages <- message.Text.Content
		_, _ = io.WriteString(w, `{"errcode": 0, "errmsg": "ok"}`)
	}))
	defer robot.Close()
	node := testenv.Delayd(t, "--alert-url", robot.URL, "--alert-format", "dingtalk")
	target, _ := receiver(t)
	target.Start()
	const queues = 30
	for i := range queues {
		must(t, node, "PUT", fmt.Sprint("/v1/queues/q", i), `{"http": {"url": "`+target.URL+`"}}`)
	}
	for i := range queues {
		must(t, node, "POST", fmt.Sprint("/v1/queues/q", i, "/tasks"), `{"id": "doomed", "delay": "0s"}`)
	}
	var told []string
	for count := 1; len(told) < queues; count++ {
		require.LessOrEqual(t, count, 3)
		told = append(told, regexp.MustCompile(`\bq\d+`).FindAllString(next(t, messages), -1)...)
	}
	assert.Len(t, told, queues)
}

// The image cannot be built without a Docker engine, so this runs the one step.
func TestTheImageHasATemporaryDirectoryThatItsUserCanWrite(t *testing.T) {
	t.Parallel()
	build, image, _ := strings.Cut(read(t, "deploy/Dockerfile"), "FROM scratch")
	require.Contains(t, image, "\nCOPY --from=build /image/ /\n")
	step := regexp.MustCompile(`(?m)^RUN (.*/image/.*)`).FindStringSubmatch(build)
	require.NotNil(t, step)
	cmd := exec.Command("sh", "-c", strings.ReplaceAll(step[1], "/image/", "./"))
	cmd.Dir = t.TempDir()
	require.NoError(t, cmd.Run())
	info, err := os.Stat(cmd.Dir + "/tmp")
	require.NoError(t, err)
	assert.Equal(t, os.ModeDir|os.ModeSticky|os.ModePerm, info.Mode())
}
