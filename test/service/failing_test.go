package service_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

const quickRetries = `"retry": {"max_attempts": 10000, "max_backoff": "300ms"}`

// failForAMinute waits for a queue's first failures to be noted, and then makes them a minute older.
func (n *night) failForAMinute(q *queue) {
	db := testenv.OpenApplication(q.t, n.store, "SELECT 1", "")
	await(q.t, "a failure to be noted", func() bool {
		return db.QueryRow("SELECT 1 FROM delayd_queues WHERE name = ? AND failing_since > 0", q.name).Scan(new(int)) == nil
	})
	assert.Empty(q.t, q.ok("GET /stats", "").at("failing"), "it has not been a minute")
	_, err := db.Exec("UPDATE delayd_queues SET failing_since = failing_since - 60000 WHERE name = ? AND failing_since > 0", q.name)
	require.NoError(q.t, err)
}

func (n *night) awaitFailingGauge(q *queue, want int) {
	for _, node := range n.nodes {
		await(q.t, "the gauge", func() bool {
			return strings.Contains(node.call(q.t, "GET /metrics", "").body, fmt.Sprintf("delayd_queue_failing{queue=%q} %d\n", q.name, want))
		})
	}
}

func TestAReceiverThatFailsEverythingIsOneAlertAndSoIsItsRecovery(t *testing.T) {
	t.Parallel()
	n := newNight(t)
	q := newQueue(t, n.nodes[0], quickRetries)
	q.answerWith(status(http.StatusUnauthorized))
	q.fill("order-", 5, time.Now(), 0)
	n.failForAMinute(q)

	const why = "HTTP 401 Unauthorized"
	alert := n.awaitAlerts(t, "queue.failing")[0]
	assert.Equal(t, []string{q.name, why}, []string{alert.at("data.queue"), alert.at("data.error")})
	n.awaitFailingGauge(q, 1)
	shown, err := exec.Command(testenv.Build(t, "./cmd/delayd"), "queue", "stats", q.name, "--server", n.nodes[1].URL).CombinedOutput()
	require.NoError(t, err, "%s", shown)
	assert.Regexp(t, `failing +since .*: `+why, string(shown))

	// One success ends it, though a task of the queue stays dead.
	q.answerWith(func(c callback, w http.ResponseWriter) {
		if c.id == "order-00000" {
			w.Header().Set("Delayd-Retry", "never")
			w.WriteHeader(http.StatusGone)
		}
	})
	n.awaitAlerts(t, "queue.recovered")
	n.awaitFailingGauge(q, 0)
	q.awaitField("/stats", "failing", "")
	assert.Len(t, n.awaitAlerts(t, "queue.failing"), 1)
	assert.Len(t, n.awaitAlerts(t, "queue.recovered"), 1)
}

func TestAPullQueueFailsOnOneNodeAndRecoversOnAnother(t *testing.T) {
	t.Parallel()
	n := newNight(t)
	q := newQueue(t, n.nodes[0], "")
	other := &queue{t: t, node: n.nodes[1], name: q.name}
	q.pull(`"timeout": "1m", "retry": {"min_backoff": "1h"}`)
	q.ok("POST /tasks", `{"id": "bad", "delay": "0s"}`)
	require.Equal(t, "RETRYING", q.ack(q.ok("POST /tasks:lease", `{"wait": "30s"}`), `, "error": "no stock table"`))
	n.failForAMinute(q)
	assert.Equal(t, "no stock table", n.awaitAlerts(t, "queue.failing")[0].at("data.error"))

	q.ok("POST /tasks", `{"id": "good", "delay": "0s"}`)
	require.Equal(t, "SUCCEEDED", other.ack(q.ok("POST /tasks:lease", `{"wait": "30s"}`), ""))
	n.awaitAlerts(t, "queue.recovered")
}

func TestLeasesThatRunOutMakeAQueueFailUntilTheirTasksAreCancelled(t *testing.T) {
	t.Parallel()
	n := newNight(t)
	q := newQueue(t, n.nodes[0], "")
	q.pull(`"timeout": "1s", "retry": {"min_backoff": "1h"}`)
	q.ok("POST /tasks", `{"id": "crasher", "delay": "0s"}`)
	q.ok("POST /tasks:lease", `{"wait": "30s"}`)
	n.failForAMinute(q)
	assert.Contains(t, n.awaitAlerts(t, "queue.failing")[0].at("data.error"), "the lease ran out")
	q.ok("POST /tasks/crasher:cancel", "")
	n.awaitAlerts(t, "queue.recovered")
}

func TestAHoldWhoseNodeHasGoneIsEndedOnce(t *testing.T) {
	t.Parallel()
	n := newNight(t)
	db := testenv.OpenApplication(t, n.store, "SELECT 1", "")
	q := newQueue(t, n.nodes[0], "")
	// This is the row as a holding node leaves it, when no other comes within 30 s to take the hold over.
	left := time.Now().Add(-31 * time.Second).UnixMilli()
	_, err := db.Exec("UPDATE delayd_queues SET hold_since = ?, hold_seen_at = ?, hold_reason = 'HTTP 503' WHERE name = ?", left, left, q.name)
	require.NoError(t, err)
	assert.Equal(t, q.name, n.awaitAlerts(t, "queue.hold_ended")[0].at("data.queue"))

	// A later alert shows that both nodes have had their turn.
	q.answerWith(status(http.StatusUnauthorized))
	q.fill("order-", 1, time.Now(), 0)
	n.failForAMinute(q)
	n.awaitAlerts(t, "queue.failing")
	assert.Len(t, n.awaitAlerts(t, "queue.hold_ended"), 1)
}

func TestAHoldsEndIsToldThoughItsNodesWereDownAtTheTime(t *testing.T) {
	t.Parallel()
	n := newNight(t)
	q := newQueue(t, n.nodes[0], "")
	q.answerWith(status(http.StatusServiceUnavailable))
	const tasks = 100
	q.fill("order-", tasks, time.Now(), 0)
	n.awaitAlerts(t, "queue.hold_started")
	for _, node := range n.nodes {
		require.NoError(t, node.Stop())
	}
	q.answerWith(nil)
	for _, node := range n.nodes {
		require.NoError(t, node.Start())
	}
	q.awaitAllDelivered(tasks)
	assert.Len(t, n.awaitAlerts(t, "queue.hold_ended"), 1)
}
