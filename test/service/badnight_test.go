package service_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// night is two nodes on one MySQL, and someone on call.
type night struct {
	store  string
	nodes  [2]*node
	mu     sync.Mutex
	alerts []reply
}

func newNight(t *testing.T) *night {
	const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	verifier, err := webhooks.NewWebhook(secret)
	require.NoError(t, err)
	n := &night{}
	pager := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, verifier.Verify(body, r.Header))
		n.mu.Lock()
		defer n.mu.Unlock()
		n.alerts = append(n.alerts, reply{body: string(body)})
	}))
	t.Cleanup(pager.Close)
	n.store = testenv.Store(t)
	for i := range n.nodes {
		n.nodes[i] = start(t, n.store, "--alert-url", pager.URL, "--alert-secret", secret)
	}
	return n
}

func (n *night) awaitAlerts(t *testing.T, kind string) (alerts []reply) {
	await(t, "the alert "+kind, func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		alerts = slices.DeleteFunc(slices.Clone(n.alerts), func(a reply) bool { return a.at("type") != kind })
		return len(alerts) > 0
	})
	return alerts
}

func (q *queue) awaitAllDelivered(n int) {
	q.t.Helper()
	await(q.t, "every task's callback", func() bool { return len(q.byID()) == n })
	assert.Equal(q.t, "0", q.awaitField("/stats", "counts.succeeded", n).at("counts.dead"))
}

func (q *queue) dueTimes() map[string]time.Time {
	due := map[string]time.Time{}
	for request := (&delaydv1.ListTasksRequest{Queue: q.name, PageSize: 1000}); ; {
		page, err := q.tasks.ListTasks(q.t.Context(), request)
		require.NoError(q.t, err)
		for _, task := range page.Tasks {
			due[task.Id] = task.DueAt.AsTime()
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return due
		}
	}
}

func TestAFlashSaleIsSpreadAtMaxRateOverBothNodes(t *testing.T) {
	t.Parallel()
	n := newNight(t)
	const tasks, rate = 1500, 100
	q := newQueue(t, n.nodes[0], fmt.Sprintf(`"max_rate": %d, "max_concurrency": 8`, rate))
	var inFlight atomic.Int64
	q.answerWith(func(callback, http.ResponseWriter) {
		assert.LessOrEqual(t, inFlight.Add(1), int64(2*8))
		time.Sleep(20 * time.Millisecond) // the stock service's work
		inFlight.Add(-1)
	})
	q.fill("order-", tasks, time.Now().Add(2*time.Second), 0)
	q.awaitAllDelivered(tasks)

	got := q.received()
	assert.Len(t, got, tasks)
	slices.SortFunc(got, func(a, b callback) int { return a.at.Compare(b.at) })
	// Only the ceiling is checked: a slow machine can but fall short of the rate.
	const most = 5 * rate * 11 / 10
	for i := range got[most:] {
		require.Greater(t, got[i+most].at.Sub(got[i].at), 5*time.Second)
	}
	var windows []int
	for _, c := range got {
		if end := slices.IndexFunc(got, func(later callback) bool { return later.at.Sub(c.at) >= 5*time.Second }); end >= 0 {
			windows = append(windows, end-len(windows))
		}
	}
	t.Logf("%d to %d attempts in any 5 s", slices.Min(windows), slices.Max(windows))
	for _, node := range n.nodes {
		assert.Positive(t, q.wakeups(node, "backend")+q.wakeups(node, "backlog")+q.wakeups(node, "sweep"))
	}
}

func TestAnOutageOfTheTargetSpendsNoRetries(t *testing.T) {
	t.Parallel()
	n := newNight(t)
	// Without the hold, these tasks would be dead two seconds into the outage.
	q := newQueue(t, n.nodes[0], `"retry": {"max_attempts": 3, "min_backoff": "500ms"}`)
	q.answerWith(status(http.StatusServiceUnavailable))
	const tasks = 1000
	q.fill("order-", tasks, time.Now().Add(2*time.Second), time.Millisecond)
	q.awaitField("/stats", "hold.reason", "HTTP 503 Service Unavailable")
	assert.Equal(t, q.name, n.awaitAlerts(t, "queue.hold_started")[0].at("data.queue"))

	// Once each task has been tried, all that the nodes send is probes, and those are sparse.
	await(t, "both nodes to hold", func() bool {
		return strings.Contains(n.nodes[0].Logs(), "holding") && strings.Contains(n.nodes[1].Logs(), "holding")
	})
	await(t, "the probes to become sparse", func() bool {
		got := q.received()
		return time.Since(got[len(got)-12].at) > time.Second
	})
	assert.Less(t, len(q.received()), len(q.byID())+100, "each task is sent once, and a few again")

	q.answerWith(nil)
	q.awaitAllDelivered(tasks)
	q.awaitField("/stats", "hold", "")
	assert.Len(t, n.awaitAlerts(t, "queue.hold_started"), 1)
	assert.Len(t, n.awaitAlerts(t, "queue.hold_ended"), 1)
}

func TestWhatIsNoOutageSpendsRetriesAndIsOneAlert(t *testing.T) {
	t.Parallel()
	n := newNight(t)
	const retry = `"retry": {"max_attempts": 2, "min_backoff": "10ms"}`
	var queues []*queue
	for _, c := range []struct {
		settings      string
		tasks, status int
	}{
		{retry, 1200, http.StatusInternalServerError},
		{`"retry": {"max_attempts": 10, "min_backoff": "10ms", "max_backoff": "10ms"}`, 5, http.StatusServiceUnavailable},
		{retry + `, "disable_hold": true`, 60, http.StatusServiceUnavailable},
	} {
		q := newQueue(t, n.nodes[0], c.settings)
		q.answerWith(status(c.status))
		q.fill("order-", c.tasks, time.Now(), 0)
		assert.Empty(t, q.awaitField("/stats", "counts.dead", c.tasks).at("hold"))
		queues = append(queues, q)
	}
	await(t, "an alert for each queue", func() bool { return len(n.awaitAlerts(t, "tasks.dead")) >= 3 })
	alerts := n.awaitAlerts(t, "tasks.dead")
	slices.SortFunc(alerts, func(a, b reply) int { return cmp.Compare(a.at("data.queue"), b.at("data.queue")) })
	require.Len(t, alerts, 3)
	assert.Equal(t, "1200 5 60", alerts[0].at("data.count")+" "+alerts[1].at("data.count")+" "+alerts[2].at("data.count"))

	q := queues[0]
	q.answerWith(nil)
	cause := q.ok("GET /deadGroups", "").at("groups.0.last_error")
	assert.Equal(t, "0", q.ok("POST /tasks:bulkReplay", `{"filter": {"last_error": "another"}, "dry_run": true}`).at("matched"))
	op := q.ok("POST /tasks:bulkReplay", fmt.Sprintf(`{"filter": {"last_error": %q}}`, cause))
	assert.Equal(t, "1200", q.awaitField("/operations/"+op.at("id"), "done", true).at("changed"))
	q.awaitAllDelivered(1200)
}

func TestEveryDeadlineMovesOnceThoughANodeDies(t *testing.T) {
	t.Parallel()
	n := newNight(t)
	q := newQueue(t, n.nodes[0], "")
	const orders = 5000
	first := time.Now().Add(time.Hour)
	q.fill("order-", orders, first, time.Second)
	q.fill("coupon-", 10, first, time.Second)
	before := q.dueTimes()

	const request = `{"filter": {"id_prefix": "order-"}, "by": "2h", "operation_id": "payments-down"`
	preview := q.ok("POST /tasks:bulkPostpone", request+`, "dry_run": true}`)
	assert.Equal(t, fmt.Sprint(orders, " order-00000"), preview.at("matched")+" "+preview.at("sample.0.id"))
	q.refused("POST /tasks:bulkPostpone", `{"filter": {}, "by": "2h"}`, 400, "INVALID_ARGUMENT", "operation_id: is required")
	q.refused("POST /tasks:bulkCancel", "", 400, "INVALID_ARGUMENT", "filter: is required")
	q.refused("POST /tasks:bulkRun", `{"filter": {"state": "DEAD"}}`, 400, "INVALID_ARGUMENT", "SCHEDULED or RETRYING")

	q.ok("POST /tasks:bulkPostpone", request+"}")
	q.awaitField("/tasks/order-00000", "history.0.operation_id", "payments-down")
	q.Kill()
	q.node = n.nodes[1]
	q.ok("POST /tasks:bulkPostpone", request+"}")
	q.awaitField("/operations/payments-down", "done", true)
	assert.Equal(t, "true", q.ok("POST /tasks:bulkPostpone", request+"}").at("done"))
	q.refused("POST /tasks:bulkPostpone", strings.Replace(request, "2h", "3h", 1)+"}", 409, "OPERATION_CONFLICT", "use a new id")
	for id, due := range q.dueTimes() {
		want := map[bool]time.Duration{true: 2 * time.Hour}[strings.HasPrefix(id, "order-")]
		require.Equal(t, want, due.Sub(before[id]), id)
	}

	require.NoError(t, n.nodes[0].Start())
	cancel := q.ok("POST /tasks:bulkCancel", fmt.Sprintf(`{"filter": {"due_before": %q}}`, first.Add(time.Hour).Format(time.RFC3339)))
	assert.Equal(t, "10", q.awaitField("/operations/"+cancel.at("id"), "done", true).at("changed"))
	q.ok("POST /tasks:bulkRun", `{"filter": {}}`)
	q.awaitAllDelivered(orders)
	assert.Len(t, q.received(), orders)
}
