package main

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

// startDev runs the command, with a file of queues on its input, and returns the URL that it prints.
func startDev(t *testing.T, queues string, args ...string) (string, error) {
	output, writer := io.Pipe()
	cmd := rootCommand()
	cmd.SetArgs(append([]string{"dev", "--queues", "-"}, args...))
	cmd.SetIn(strings.NewReader(queues))
	cmd.SetOut(writer)
	cmd.SetErr(t.Output())
	go func() { writer.CloseWithError(cmd.ExecuteContext(t.Context())) }()
	var addresses struct{ HTTP string }
	if err := json.NewDecoder(output).Decode(&addresses); err != nil {
		return "", err
	}
	t.Cleanup(func() {
		rest, err := io.ReadAll(output)
		assert.NoError(t, err)
		assert.Empty(t, strings.TrimSpace(string(rest)))
	})
	return addresses.HTTP, nil
}

func call(t *testing.T, method, url, body string) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(reply)
}

const pullQueue = "queues: [{name: q, pull: {}}]"

func TestDevMovesItsClockOverREST(t *testing.T) {
	database := "sqlite:" + filepath.Join(t.TempDir(), "shop.db")
	_, err := testenv.OpenApplication(t, database, "", outbox.SQLiteSchema).
		Exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms) VALUES ('schedule', 'q', 'early', 1000)`)
	require.NoError(t, err)
	t.Setenv("DELAYD_STORE", "not a store")
	t.Setenv("DELAYD_HTTP_ADDR", "not an address")
	url, err := startDev(t, pullQueue, "--outbox", database)
	require.NoError(t, err)

	for _, request := range [][3]string{{http.MethodPost, "/v1/clock:advance", `{"by": "10d"}`}, {http.MethodGet, "/v1/clock"}} {
		_, reply := call(t, request[0], url+request[1], request[2])
		var clock struct{ Now time.Time }
		require.NoError(t, json.Unmarshal([]byte(reply), &clock))
		assert.WithinDuration(t, time.Now().Add(240*time.Hour), clock.Now, time.Minute, reply)
	}
	status, _ := call(t, http.MethodGet, url+"/v1/queues/q/tasks/early", "")
	assert.Equal(t, http.StatusOK, status, "a row from before the start finds its queue")

	for _, body := range []string{`{}`, `{"by": "-1s"}`, `{"by": "4000d"}`, `{"by": 30}`} {
		status, reply := call(t, http.MethodPost, url+"/v1/clock:advance", body)
		assert.Equal(t, http.StatusBadRequest, status, body)
		assert.Contains(t, reply, `"by: `, body)
	}
}

func TestTheCommandLineCountsFromTheMovedClock(t *testing.T) {
	url, err := startDev(t, pullQueue)
	require.NoError(t, err)
	_, err = execute("task schedule q order-1 --delay 245h --server " + url)
	require.NoError(t, err)
	call(t, http.MethodPost, url+"/v1/clock:advance", `{"by": "10d"}`)

	out, err := execute("task get q order-1 --server " + url)
	require.NoError(t, err)
	assert.Regexp(t, `due_at .*\(in (5h|4h59m)`, out)
	assert.Regexp(t, `created_at .*\((10d|9d23h59m).* ago\)`, out)
}

func TestDevRefusesBadFlags(t *testing.T) {
	_, err := startDev(t, pullQueue, "--http-addr", ":0")
	assert.ErrorContains(t, err, "--http-addr: \":0\" is open to other machines")
	_, err = startDev(t, "queues: [{name: q, pul: {}}]")
	assert.ErrorContains(t, err, "--queues: ")
}
