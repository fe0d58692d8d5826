package service_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

func (q *queue) grpcHealth() healthpb.HealthCheckResponse_ServingStatus {
	r, err := healthpb.NewHealthClient(q.conn).Check(q.t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(q.t, err)
	return r.Status
}

// awaitOutage waits until all three signs of health show one.
func (q *queue) awaitOutage(cause, text string) {
	q.t.Helper()
	await(q.t, "/readyz to say "+text, func() bool {
		r := q.call(q.t, "GET /readyz", "")
		assert.NotContains(q.t, r.body, "127.0.0.1")
		return r.status == http.StatusServiceUnavailable && strings.Contains(r.body, text)
	})
	await(q.t, "gRPC health to fail", func() bool { return q.grpcHealth() == healthpb.HealthCheckResponse_NOT_SERVING })
	metrics := q.call(q.t, "GET /metrics", "").body
	assert.Contains(q.t, metrics, "delayd_store_up 0")
	assert.Contains(q.t, metrics, fmt.Sprintf("delayd_store_outage{cause=%q} 1", cause))
}

// awaitRecovery checks that the node is ready, and fires a new task.
func (q *queue) awaitRecovery(id string) {
	q.t.Helper()
	within5s(q.t, "the node to be back", func() bool {
		return q.call(q.t, "GET /readyz", "").status == http.StatusOK && q.grpcHealth() == healthpb.HealthCheckResponse_SERVING &&
			q.do("POST /tasks", `{"id": "`+id+`", "delay": "0s"}`).status == http.StatusOK && len(q.byID()[id]) > 0
	})
	q.awaitState(id, "SUCCEEDED")
}

func TestAStoreThatRefusesWritesIsNotReadyUntilItIsMended(t *testing.T) {
	t.Parallel()
	for name, startServer := range map[string]func(testing.TB, ...string) *testenv.Server{"mysql": testenv.StartMySQL, "mariadb": testenv.StartMariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startServer(t)
			admin := administer(t, server.URL)
			runSQL(t, admin, "CREATE USER app IDENTIFIED BY 'secret'", "GRANT ALL ON delayd.* TO app")
			// Sessions keep the privileges that they began with, so only new ones meet a REVOKE.
			endSessions := func() {
				var ids string
				require.NoError(t, admin.QueryRowContext(t.Context(), "SELECT GROUP_CONCAT(id) FROM information_schema.processlist WHERE user = 'app'").Scan(&ids))
				for id := range strings.SplitSeq(ids, ",") {
					_, _ = admin.ExecContext(t.Context(), "KILL "+id) // it may have ended by itself
				}
			}
			q := newQueue(t, start(t, "mysql://app:secret@"+server.Addr+"/delayd"), "")
			for i, fault := range []struct{ begin, end, cause, text string }{
				{"SET GLOBAL read_only = ON", "SET GLOBAL read_only = OFF", "read_only", "read-only"},
				{"REVOKE INSERT ON delayd.* FROM app", "GRANT INSERT ON delayd.* TO app", "denied", "privilege"},
				{"REVOKE UPDATE ON delayd.* FROM app", "GRANT UPDATE ON delayd.* TO app", "denied", "privilege"},
				{"LOCK TABLES delayd_tasks READ", "UNLOCK TABLES", "blocked", "locked"},
			} {
				runSQL(t, admin, fault.begin)
				if fault.cause == "denied" {
					endSessions()
				}
				q.awaitOutage(fault.cause, fault.text)
				q.refused("POST /tasks", `{"id": "refused", "delay": "1h"}`, 503, "STORE_UNAVAILABLE", "")
				if fault.cause != "read_only" {
					q.ok("GET /tasks", "")
				}
				runSQL(t, admin, fault.end)
				q.awaitRecovery(fmt.Sprint("after", i))
			}
			var rows int
			require.NoError(t, admin.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM delayd_tasks WHERE queue_num = 0").Scan(&rows))
			assert.Equal(t, 1, rows, "the probe does not litter")
		})
	}
}

func TestAFullTablespaceIsNotReadyUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	server := testenv.StartMariaDB(t, "--innodb-file-per-table=0", "--innodb-data-file-path=ibdata1:12M:autoextend:max:24M")
	admin := administer(t, server.URL)
	q := newQueue(t, start(t, server.URL), "")
	runSQL(t, admin, "CREATE TABLE ballast (data LONGBLOB)", "INSERT INTO ballast VALUES (REPEAT('x', 8 << 20))")
	n, payload := 0, strings.Repeat("x", 200<<10)
	await(t, "the tablespace to fill", func() bool {
		n++
		return q.do("POST /tasks", fmt.Sprintf(`{"id": "t%d", "delay": "1h", "payload": %q}`, n, payload)).status == http.StatusServiceUnavailable
	})
	q.awaitOutage("full", "tablespace is full")
	// A full server may have no room to drop a table, so it is mended as an operator would.
	require.NoError(t, server.Stop())
	require.NoError(t, server.StartWith("--innodb-data-file-path=ibdata1:12M:autoextend"))
	q.awaitRecovery("after")
}

func TestAFaultInOneStatementIsNoOutageAndCostsNoOutboxRow(t *testing.T) {
	t.Parallel()
	server, application := testenv.StartMySQL(t, "--max-allowed-packet=128K"), testenv.SQLite(t)
	admin, app := administer(t, server.URL), testenv.OpenApplication(t, application, outbox.MySQLSchema, outbox.SQLiteSchema)
	q := newQueue(t, start(t, server.URL, "--outbox", application), "")
	taskOf := func(id string, size int) string {
		return fmt.Sprintf(`{"id": %q, "delay": "1h", "payload": %q}`, id, strings.Repeat("x", size))
	}
	q.refused("POST /tasks", taskOf("large", 200<<10), 500, "INTERNAL", "max_allowed_packet")

	q.ok("POST /tasks", taskOf("damaged", 1))
	runSQL(t, admin, "UPDATE delayd_tasks SET history = 'not JSON' WHERE id = 'damaged'")
	q.refused("GET /tasks/damaged", "", 500, "INTERNAL", "its history cannot be read")
	assert.Equal(t, http.StatusOK, q.call(t, "GET /readyz", "").status)

	tx, err := app.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, outbox.Cancel(t.Context(), tx, q.name, "damaged"))
	require.NoError(t, tx.Commit())
	testenv.AwaitLog(t, q.Node, "the outbox is not being relayed")
	runSQL(t, admin, "UPDATE delayd_tasks SET history = '[]' WHERE id = 'damaged'")
	q.awaitState("damaged", "CANCELLED")
}

func TestSettingsThatANodeDoesNotUnderstandAreReportedAndKept(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		n, admin := start(t, store, "--no-dispatch"), administer(t, store)
		good, odd := newQueue(t, n, ""), newQueue(t, n, "")
		for _, c := range []struct{ settings, why string }{
			{`{"kafka": {}, "timeout_ns": 1000000000}`, `"kafka"`},
			{`{"http": {"url": "http://127.0.0.1:1", "later": 1}}`, `"later"`},
			{`{"timeout_ns": "soon"}`, "timeout_ns"},
			{`{"http": `, "EOF"},
		} {
			_, err := admin.ExecContext(t.Context(), "UPDATE delayd_queues SET settings = ? WHERE name = ?", c.settings, odd.name)
			require.NoError(t, err)
			list := n.call(t, "GET /v1/queues", "")
			assert.Equal(t, []string{good.name, odd.name}, []string{list.at("queues.0.name"), list.at("queues.1.name")}, list.body)
			assert.Empty(t, list.at("queues.1.http"), "there is nothing to put back")
			odd.refused("GET ", "", 400, "QUEUE_UNSUPPORTED", c.why)
			odd.refused("PUT ", fmt.Sprintf(`{"http": {"url": %q}}`, odd.url), 400, "QUEUE_UNSUPPORTED", c.why)
			var stored string
			require.NoError(t, admin.QueryRowContext(t.Context(), "SELECT settings FROM delayd_queues WHERE name = ?", odd.name).Scan(&stored))
			assert.Equal(t, c.settings, stored)
		}
		odd.ok("POST /tasks", `{"id": "a", "delay": "1h"}`)
		await(t, "the gauge", func() bool {
			return strings.Contains(n.call(t, "GET /metrics", "").body, fmt.Sprintf("delayd_queue_unsupported{queue=%q} 1", odd.name))
		})
	})
}
