package target

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

func targetAt(t *testing.T, url string) func(ctx context.Context, key string) task.Report {
	target := Factory{}.New(&queue.Queue{Settings: queue.Settings{HTTP: &queue.HTTPTarget{URL: url}}.WithDefaults()})
	t.Cleanup(target.Close)
	return func(ctx context.Context, key string) task.Report {
		return target.Deliver(ctx, task.Attempt{Task: &task.Task{Key: key, Payload: []byte(key)}})
	}
}

func TestARequestWrittenAsNodeClosesAnIdleConnectionArrivesOnce(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("node"); err != nil {
		testenv.Skip(t, "Node is not installed: run `apt-get install nodejs`")
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	node := exec.CommandContext(ctx, "node", "testdata/keepalive.js")
	stdin, err := node.StdinPipe()
	require.NoError(t, err)
	stdout, err := node.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())
	defer func() { stop(); _ = node.Wait() }()
	lines := bufio.NewScanner(stdout)
	next := func() string { require.True(t, lines.Scan()); return lines.Text() }

	send := targetAt(t, "http://127.0.0.1:"+next())
	require.Equal(t, task.Accepted, send(ctx, "first").Result)
	require.Equal(t, []string{"first", "closing"}, []string{next(), next()})
	var writes atomic.Int64
	report := send(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) {
		if writes.Add(1) == 1 {
			_, _ = io.WriteString(stdin, "\n")
		}
	}}), "second")
	require.Equal(t, task.Report{Result: task.Accepted, Status: 200}, report)
	assert.EqualValues(t, 2, writes.Load())
	require.Equal(t, task.Accepted, send(ctx, "third").Result)
	assert.Equal(t, []string{"second", "third"}, []string{next(), next()})
}

func TestAReceiverThatDropsRequestsIsNotHitInALoop(t *testing.T) {
	const idle = 8
	var warming sync.WaitGroup
	warming.Add(idle)
	bodies := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) == "warm" {
			warming.Done()
			warming.Wait()
			return
		}
		bodies <- string(body)
		conn, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		if string(body) == "half a reply" {
			_, _ = io.WriteString(conn, "HTTP/1.1 20")
		}
		conn.Close()
	}))
	defer receiver.Close()
	send := targetAt(t, receiver.URL)
	requests := func(key string) (count int) {
		require.True(t, send(t.Context(), key).Unavailable)
		for ; len(bodies) > 0; count++ {
			assert.Equal(t, key, <-bodies)
		}
		return count
	}

	assert.Equal(t, 1, requests("on a new connection"))
	var warm sync.WaitGroup
	for range idle {
		warm.Go(func() { assert.Equal(t, task.Accepted, send(t.Context(), "warm").Result) })
	}
	warm.Wait()
	assert.Equal(t, 2, requests("with many idle connections"))
	assert.Equal(t, 1, requests("half a reply"))
}
