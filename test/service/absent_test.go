package service_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
	"github.com/delayd/delayd/test/drill/proxy"
)

// The two ways in which a server is absent.
var absences = map[string]proxy.Mode{"down": proxy.Cut, "hanging": proxy.Stall}

// behindProxy returns a way to a server that the test can break, and its URL.
func behindProxy(t *testing.T, serverURL string, mode proxy.Mode) (*proxy.Proxy, string) {
	u, err := url.Parse(serverURL)
	require.NoError(t, err)
	way, err := proxy.Start(u.Host)
	require.NoError(t, err)
	t.Cleanup(way.Close)
	way.Set(mode)
	u.Host = way.Addr
	return way, u.String()
}

// awaitGauge waits until a gauge that has one series shows a value.
func (n *node) awaitGauge(t *testing.T, name string, want int) {
	t.Helper()
	await(t, fmt.Sprint(name, " to be ", want), func() bool {
		for line := range strings.Lines(n.call(t, "GET /metrics", "").body) {
			if strings.HasPrefix(line, name) && strings.HasSuffix(line, fmt.Sprintf(" %d\n", want)) {
				return true
			}
		}
		return false
	})
}

func TestANodeStartsWithoutItsBackendAndJoinsItLater(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"zset", "expiry", "dlx"} {
		for absence, mode := range absences {
			t.Run(backend+" "+absence, func(t *testing.T) {
				t.Parallel()
				var flag, server string
				if backend == "dlx" {
					flag, server = "--amqp", testenv.RabbitMQ(t)
				} else {
					flag, server = "--redis", testenv.StartRedis(t, "--notify-keyspace-events", "Ex").URL
				}
				way, server := behindProxy(t, server, mode)
				q := newQueue(t, start(t, testenv.SQLite(t), "--backend", backend, flag, server), "")
				assert.Equal(t, http.StatusOK, q.call(t, "GET /readyz", "").status)
				// The server never hears of these, and they last for longer than a test waits.
				q.fill("tick", 600, time.Now(), 400*time.Millisecond)
				q.awaitCallbacks(1)
				q.awaitGauge(t, "delayd_backend_up", 0)
				testenv.AwaitLog(t, q.Node, "check that it is running, and the URL in "+flag)
				require.Zero(t, q.wakeups(q.node, "backend"))

				way.Set(proxy.Pass)
				q.awaitGauge(t, "delayd_backend_up", 1)
				await(t, "the backend to wake tasks", func() bool { return q.wakeups(q.node, "backend") >= 3 })
			})
		}
	}
}

func TestANodeStopsCleanlyWithoutEverReachingItsServers(t *testing.T) {
	t.Parallel()
	closed := "127.0.0.1:" + testenv.FreePort(t)
	for _, flags := range []string{"zset --redis redis://", "expiry --redis redis://", "dlx --amqp amqp://"} {
		args := strings.Fields("--outbox mysql://relay@" + closed + "/shop --backend " + flags + closed)
		q := newQueue(t, start(t, testenv.SQLite(t), args...), "")
		q.ok("POST /tasks", `{"id": "a", "delay": "1h"}`)
		require.NoError(t, q.Stop(), flags)
	}
}

func TestANodeStartsWithoutAnOutboxAndJoinsItLater(t *testing.T) {
	t.Parallel()
	for absence, mode := range absences {
		t.Run(absence, func(t *testing.T) {
			t.Parallel()
			application := testenv.MySQL(t)
			db := testenv.OpenApplication(t, application, "DO 1", "")
			way, application := behindProxy(t, application, mode)
			q := newQueue(t, start(t, testenv.SQLite(t), "--outbox", application), "")
			assert.Equal(t, http.StatusOK, q.call(t, "GET /readyz", "").status)
			q.ok("POST /tasks", `{"id": "meanwhile", "delay": "0s"}`)
			q.awaitState("meanwhile", "SUCCEEDED")
			q.awaitGauge(t, "delayd_outbox_up", 0)
			testenv.AwaitLog(t, q.Node, "check that the database is running")

			way.Set(proxy.Pass)
			testenv.AwaitLog(t, q.Node, "create the table that `delayd outbox schema` prints")
			_, err := db.Exec(outbox.MySQLSchema)
			require.NoError(t, err)
			writeOutbox(t, db, "schedule", q.name, "relayed")
			q.awaitState("relayed", "SUCCEEDED")
			q.awaitGauge(t, "delayd_outbox_up", 1)
		})
	}
}
