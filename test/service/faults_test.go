package service_test

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

func TestAfterAKillInABurstEveryTaskFinishes(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		q := newQueue(t, start(t, store), `"timeout": "3s"`)
		killed := make(chan struct{})
		q.answerWith(func(c callback, _ http.ResponseWriter) {
			if c.id == "t00300" {
				<-killed
			}
		})
		ids := q.fill("t", 1000, time.Now().Add(time.Second), time.Millisecond)
		await(t, "the middle of the burst", func() bool { return len(q.byID()["t00300"]) > 0 })
		q.Kill()
		close(killed)
		require.NoError(t, q.Start())
		q.awaitField("/stats", "counts.succeeded", len(ids))

		got := q.byID()
		for _, id := range ids {
			require.NotEmpty(t, got[id], id)
			for _, repeat := range got[id] {
				require.Equal(t, got[id][0].key, repeat.key)
			}
		}
		assert.Greater(t, len(got["t00300"]), 1)
	})
}

func TestSIGTERMRecordsTheAttemptsInFlight(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	release := q.stall()
	q.ok("POST /tasks", `{"id": "a", "delay": "0s"}`)
	q.awaitCallbacks(1)
	require.NoError(t, q.Signal(syscall.SIGTERM))
	q.awaitDraining()
	release()
	require.NoError(t, q.Wait())
	q.Args = append(q.Args, "--no-dispatch")
	require.NoError(t, q.Start())
	assert.Equal(t, "SUCCEEDED", q.ok("GET /tasks/a", "").at("state"))
}

func TestWhileMySQLIsDownCallsFailAndThenItRecovers(t *testing.T) {
	t.Parallel()
	mysql := testenv.StartMySQL(t)
	q := newQueue(t, start(t, mysql.URL), "")
	for _, outage := range []struct {
		name, cause string
		begin, end  func() error
	}{
		{"killed", "refused", func() error { mysql.Kill(); return nil }, mysql.Start},
		// The cause shows that the call was refused at once, without a statement of its own timing out.
		{"frozen", "stopped answering", func() error { return mysql.Signal(syscall.SIGSTOP) }, func() error { return mysql.Signal(syscall.SIGCONT) }},
	} {
		release := q.stall()
		q.ok("POST /tasks", `{"id": "sending-`+outage.name+`", "delay": "0s"}`)
		await(t, "the attempt", func() bool { return len(q.byID()["sending-"+outage.name]) > 0 })
		q.ok("POST /tasks", `{"id": "waiting-`+outage.name+`", "delay": "1s"}`)
		require.NoError(t, outage.begin())
		release()
		await(t, "/readyz to fail", func() bool { return q.call(t, "GET /readyz", "").status == http.StatusServiceUnavailable })
		assert.Equal(t, http.StatusOK, q.call(t, "GET /healthz", "").status)
		q.refused("POST /tasks", `{"id": "a", "delay": "0s"}`, 503, "STORE_UNAVAILABLE", outage.cause)
		q.refused("POST /tasks/a:cancel", "", 503, "STORE_UNAVAILABLE", outage.cause)

		require.NoError(t, outage.end())
		for _, id := range []string{"sending-" + outage.name, "waiting-" + outage.name} {
			q.awaitState(id, "SUCCEEDED")
		}
		assert.Len(t, q.byID()["sending-"+outage.name], 1, "its result waited for the store")
		await(t, "/readyz to pass", func() bool { return q.call(t, "GET /readyz", "").status == http.StatusOK })
	}
}

func TestANodeWithoutDispatchFiresNothing(t *testing.T) {
	t.Parallel()
	store := testenv.Store(t)
	q := newQueue(t, start(t, store, "--no-dispatch"), "")
	q.ok("POST /tasks", `{"id": "a", "delay": "0s"}`)
	await(t, "the task to be older than any sweep leaves it", func() bool {
		age, _ := time.ParseDuration(q.ok("GET /stats", "").at("oldest_overdue_age"))
		return age > 4*time.Second
	})
	assert.Empty(t, q.received())

	worker := start(t, store)
	q.awaitState("a", "SUCCEEDED")
	q.ok("POST /tasks", `{"id": "b", "delay": "0s"}`)
	q.awaitState("b", "SUCCEEDED")
	assert.Equal(t, 2, q.wakeups(worker, "backlog")+q.wakeups(worker, "backend")+q.wakeups(worker, "sweep"))
}

func TestAMistakeAtStartIsOneLine(t *testing.T) {
	t.Parallel()
	program := testenv.Build(t, "./cmd/delayd")
	store := testenv.MySQL(t)
	wrongPassword, err := url.Parse(store)
	require.NoError(t, err)
	wrongPassword.User = url.UserPassword(wrongPassword.User.Username(), "hunter2")
	running := start(t, testenv.SQLite(t))

	for _, c := range []struct{ args, env, want string }{
		{"--stroe x", "", "unknown flag: --stroe"},
		{"--store " + wrongPassword.String(), "", "Access denied"},
		{"--store " + store + "_typo", "", "Unknown database"},
		{"--store " + store + " --no-migrate", "", "run `delayd migrate`"},
		{"--store mysql://u:hunter2@127.0.0.1:1/db", "", "connection refused"},
		{"--store sqlite:no/such/folder.db", "", "sqlite:no/such/folder.db"},
		{"--http-addr :0", "", "--insecure"},
		{"--grpc-addr 7070", "", "host:port"},
		{"--grpc-addr " + running.GRPCAddr, "", "address already in use"},
		{"--backend zset --redis localhost:6379", "", "--redis: the URL must start with"},
		{"--backend dlx --amqp amqp://u:hunter2@", "", "--amqp: the URL names no host"},
		{"--outbox mysql://u:hunter2@127.0.0.1:1", "", "--outbox: the URL names no database"},
		{"--alert-url hooks.example", "", "--alert-url"},
		{"", "DELAYD_STORE=", "DELAYD_STORE is set but empty"},
		{"", "DELAYD_OUTBOX= ", "DELAYD_OUTBOX is set but empty"},
		{"", "DELAYD_ALERT_URL=", "--alert-url: is set but empty"},
		{"", "DELAYD_NO_MIGRATE=maybe", "DELAYD_NO_MIGRATE"},
	} {
		cmd := exec.CommandContext(t.Context(), program, strings.Fields("serve --http-addr 127.0.0.1:0 --grpc-addr 127.0.0.1:0 "+c.args)...)
		cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "GORACE=atexit_sleep_ms=0", c.env)
		output, err := cmd.CombinedOutput()
		require.Error(t, err, c.args)
		assert.Contains(t, string(output), c.want)
		assert.Equal(t, 1, strings.Count(string(output), "\n"), string(output))
		assert.NotContains(t, string(output), "hunter2")
	}

	output, err := exec.CommandContext(t.Context(), program, "migrate", "--store", store).CombinedOutput()
	require.NoError(t, err, string(output))
	newQueue(t, start(t, store, "--no-migrate"), "")
}

func TestCancelsThatWaitInAnOutboxComeBeforeOverdueTasks(t *testing.T) {
	t.Parallel()
	store, application := testenv.SQLite(t), testenv.SQLite(t)
	db := testenv.OpenApplication(t, application, outbox.MySQLSchema, outbox.SQLiteSchema)
	q := newQueue(t, start(t, store, "--no-dispatch"), "")
	ids := q.fill("order", 601, time.Now(), 0)
	q.Kill()
	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	for _, id := range ids[:600] {
		require.NoError(t, outbox.Cancel(t.Context(), tx, q.name, id))
	}
	require.NoError(t, tx.Commit())

	q.node = start(t, store, "--outbox", application)
	q.awaitState(ids[600], "SUCCEEDED")
	assert.Len(t, q.received(), 1)
}
