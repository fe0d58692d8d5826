package service_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

// administer opens one session, so that its locks and its USE last.
func administer(t *testing.T, url string) *sql.DB {
	db := testenv.OpenApplication(t, url, "DO 1", "SELECT 1")
	db.SetMaxOpenConns(1)
	return db
}

func runSQL(t *testing.T, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
}

// within5s holds a node to the time in which it must follow its store.
func within5s(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(5*time.Second + slack); !done(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited 5 s for %s", what)
	}
}

func TestASwitchoverWithBothServersUpIsFollowed(t *testing.T) {
	t.Parallel()
	servers := []*testenv.Server{testenv.StartMySQL(t, "--server-id=1"), testenv.StartMySQL(t, "--server-id=2", "--read-only")}
	old, next := administer(t, servers[0].URL), administer(t, servers[1].URL)
	source, err := url.Parse(servers[0].URL)
	require.NoError(t, err)
	runSQL(t, old, "CREATE USER app IDENTIFIED BY 'secret'", "GRANT ALL ON delayd.* TO app", "GRANT REPLICATION SLAVE ON *.* TO app", outbox.MySQLSchema)
	runSQL(t, next, "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = "+source.Port()+
		", SOURCE_USER = 'app', SOURCE_PASSWORD = 'secret', GET_SOURCE_PUBLIC_KEY = 1", "START REPLICA")

	both := fmt.Sprintf("mysql://app:secret@%s,%s/delayd", servers[0].Addr, servers[1].Addr)
	q := newQueue(t, start(t, both, "--no-dispatch"), "")
	// Each reader meets the demoted server in its own way, and none has a write of its own to find it out by.
	reads := map[string]*node{}
	for _, route := range []string{"GET /v1/queues/" + q.name + "/tasks/after", "GET /v1/queues/made-after"} {
		reads[route] = start(t, both, "--no-dispatch")
	}
	start(t, both, "--no-dispatch", "--outbox", both)

	runSQL(t, old, "SET GLOBAL read_only = ON")
	var file, position string
	require.NoError(t, old.QueryRowContext(t.Context(), "SELECT local->>'$.binary_log_file', local->>'$.binary_log_position' "+
		"FROM performance_schema.log_status").Scan(&file, &position))
	runSQL(t, next, fmt.Sprintf("DO SOURCE_POS_WAIT('%s', %s, 120)", file, position), "STOP REPLICA", "SET GLOBAL read_only = OFF")

	q.ok("POST /tasks", `{"id": "after", "delay": "1h"}`)
	require.Equal(t, http.StatusOK, q.call(t, "PUT /v1/queues/made-after", fmt.Sprintf(`{"http": {"url": %q}}`, q.url)).status)
	for route, reader := range reads {
		r := reader.call(t, route, "")
		assert.Equal(t, http.StatusOK, r.status, "%s: %s", route, r.body)
	}

	tx, err := next.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, outbox.Cancel(t.Context(), tx, q.name, "after"))
	require.NoError(t, tx.Commit())
	within5s(t, "the outbox's cancel", func() bool { return q.ok("GET /tasks/after", "").at("state") == "CANCELLED" })
}
