package console_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

// delayd is a real node, and the test's own way into its API.
type delayd struct {
	*testenv.Node
	t      *testing.T
	client *http.Client
	token  string
}

func node(t *testing.T, args ...string) *delayd {
	t.Helper()
	return &delayd{Node: testenv.Delayd(t, args...), t: t, client: http.DefaultClient}
}

func start(t *testing.T, args ...string) (*delayd, *browser) {
	t.Helper()
	t.Parallel()
	d := node(t, args...)
	return d, newBrowser(t, d.URL)
}

// startTwo has one node serve the console, and returns another on the same MySQL, for the test to work through.
func startTwo(t *testing.T) (*delayd, *browser) {
	t.Helper()
	store := testenv.MySQL(t)
	_, b := start(t, "--store", store)
	return node(t, "--store", store), b
}

// call makes a request under /v1/queues/ that must succeed.
func (d *delayd) call(method, path, body string) map[string]any {
	d.t.Helper()
	request, err := http.NewRequestWithContext(d.t.Context(), method, d.URL+"/v1/queues/"+path, strings.NewReader(body))
	require.NoError(d.t, err)
	if d.token != "" {
		request.Header.Set("Authorization", "Bearer "+d.token)
	}
	response, err := d.client.Do(request)
	require.NoError(d.t, err)
	defer response.Body.Close()
	var reply map[string]any
	require.NoError(d.t, json.NewDecoder(response.Body).Decode(&reply))
	require.Equal(d.t, http.StatusOK, response.StatusCode, reply)
	return reply
}

func (d *delayd) get(path string) map[string]any {
	d.t.Helper()
	return d.call(http.MethodGet, path, "")
}

// queue makes a queue whose tasks go to handler. Each setting is a member of its JSON.
func (d *delayd) queue(name string, handler http.HandlerFunc, settings ...string) {
	d.t.Helper()
	receiver := httptest.NewServer(handler)
	d.t.Cleanup(receiver.Close)
	d.call(http.MethodPut, name, "{"+strings.Join(append(settings, fmt.Sprintf(`"http": {"url": %q}`, receiver.URL)), ",")+"}")
}

func (d *delayd) schedule(queue string, tasks ...string) {
	d.t.Helper()
	for batch := range slices.Chunk(tasks, 1000) {
		reply := d.call(http.MethodPost, queue+"/tasks:batchSchedule", `{"tasks": [`+strings.Join(batch, ",")+`]}`)
		for _, result := range reply["results"].([]any) {
			require.NotContains(d.t, result, "error")
		}
	}
}

// bulk runs an operation to its end. Its other fields are members of the request's JSON.
func (d *delayd) bulk(queue, verb, id, fields string) {
	d.t.Helper()
	d.call(http.MethodPost, queue+"/tasks:bulk"+verb, fmt.Sprintf(`{"operation_id": %q, %s}`, id, fields))
	require.Eventually(d.t, func() bool { return d.get(queue + "/operations/" + id)["done"] == true }, patience, pollEvery)
}

func (d *delayd) waitForCount(queue, state string, want int) {
	d.t.Helper()
	require.EventuallyWithT(d.t, func(c *assert.CollectT) {
		assert.EqualValues(c, want, d.get(queue + "/stats")["counts"].(map[string]any)[state])
	}, patience, pollEvery)
}

func (d *delayd) due(path string) time.Time {
	d.t.Helper()
	at, err := time.Parse(time.RFC3339, d.get(path)["due_at"].(string))
	require.NoError(d.t, err)
	return at
}

func numbered(prefix string, n int, delay string) []string {
	tasks := make([]string, n)
	for i := range tasks {
		tasks[i] = fmt.Sprintf(`{"id": "%s%02d", "delay": %q}`, prefix, i, delay)
	}
	return tasks
}

func accept(http.ResponseWriter, *http.Request) {}

func refuse(w http.ResponseWriter, status int, reply string) {
	w.Header().Set("Delayd-Retry", "never")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, reply)
}
