package service_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (q *queue) pull(settings string) { q.ok("PUT ", `{"pull": {}, `+settings+`}`) }

// ack sends one result, and returns the task's state or the error's reason.
func (q *queue) ack(lease reply, rest string) string {
	r := q.ok("POST /tasks:ack", fmt.Sprintf(`{"results": [{"id": %q, "receipt": %q%s}]}`, lease.at("leases.0.task.id"), lease.at("leases.0.receipt"), rest))
	return r.at("results.0.task.state") + r.at("results.0.error.reason")
}

func TestAWorkerLeasesAndAcknowledges(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		q := newQueue(t, start(t, store), "")
		q.refused("POST /tasks:lease", "", 400, "NOT_PULL_QUEUE", `"pull": {}`)
		q.pull(`"timeout": "5m", "retry": {"schedule": ["1ms", "1ms"]}`)
		q.refused("POST /tasks:lease", `{"wait": "31s"}`, 400, "LIMIT_EXCEEDED", "wait: ")
		assert.Equal(t, "[]", q.ok("POST /tasks:lease", "").at("leases"))
		next := func() (lease reply) {
			await(t, "a lease", func() bool {
				lease = q.ok("POST /tasks:lease", `{"wait": "30s"}`)
				return lease.at("leases.0.receipt") != ""
			})
			return lease
		}

		const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		key := q.ok("POST /tasks", `{"id": "a", "delay": "200ms", "payload": 7, "traceparent": "`+trace+`"}`).at("task.key")
		first := next()
		assert.Equal(t, "7 "+key+" "+trace, first.at("leases.0.task.payload")+" "+first.at("leases.0.task.key")+" "+first.at("leases.0.task.traceparent"))
		assert.Equal(t, "INVALID_ARGUMENT", q.ack(first, `, "error": "no", "extend": "1s"`))
		assert.Equal(t, "RUNNING", q.ack(first, `, "extend": "30m"`))
		assert.Equal(t, "RETRYING", q.ack(first, `, "error": "no stock service"`))
		assert.Equal(t, "RETRYING", q.ack(first, `, "error": "no stock service"`), "the same ack twice is fine")
		second := next()
		assert.Equal(t, "LEASE_LOST", q.ack(first, ""))
		assert.Equal(t, "RETRYING", q.ack(second, `, "snooze_for": "0s"`))
		third := next()
		assert.Equal(t, "RUNNING", q.ack(third, `, "extend": "1ms"`))
		fourth := next()
		assert.Equal(t, "LEASE_LOST", q.ack(third, `, "extend": "1m"`))
		assert.Equal(t, "DEAD", q.ack(fourth, `, "error": "no such SKU", "never": true`))
		assert.Equal(t, "FAILED", q.ok("GET /tasks/a", "").at("history.2.result"))

		q.ok("POST /tasks/a:replay", "")
		fifth := next()
		q.ok("POST /tasks", `{"id": "b", "delay": "0s"}`)
		q.put("") // to push, with its tasks in place
		assert.Equal(t, "SUCCEEDED", q.ack(fifth, ""))
		q.awaitState("b", "SUCCEEDED")
		assert.Len(t, q.received(), 1)
	})
}

func TestTheGoWorkerHasEachEffectOnce(t *testing.T) {
	t.Parallel()
	store := testenv.Store(t)
	q, other := newQueue(t, start(t, store), ""), start(t, store)
	q.pull(`"timeout": "3s", "retry": {"min_backoff": "10ms"}`)
	db := testenv.OpenApplication(t, testenv.MySQL(t), inbox.MySQLSchema, "")
	_, err := db.Exec("CREATE TABLE effects (id VARCHAR(64))")
	require.NoError(t, err)
	in, err := inbox.New(db, inbox.Config{Unsigned: true})
	require.NoError(t, err)
	once := in.Worker(func(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
		if m.TaskID == "hopeless" {
			return inbox.Never(errors.New("no such order"))
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES (?)", m.TaskID)
		return err
	})

	c, err := client.New(client.Config{Addresses: []string{other.GRPCAddr}})
	require.NoError(t, err)
	defer c.Close()
	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	lost := make(chan error, 1)
	working.Go(func() {
		assert.NoError(t, c.Work(ctx, q.name, func(ctx context.Context, task *delaydv1.Task) error {
			if task.Id == "endless" || task.Id == "interrupted" {
				<-ctx.Done()
				lost <- context.Cause(ctx)
				return ctx.Err()
			}
			err := once(ctx, task)
			if task.Attempts == 1 && strings.HasSuffix(task.Id, "7") {
				panic("after the commit")
			}
			return err
		}, client.WorkOptions{Concurrency: 8, StopTimeout: time.Millisecond}))
	})
	for _, id := range []string{"hopeless", "endless", "interrupted"} {
		q.ok("POST /tasks", `{"id": "`+id+`", "delay": "0s"}`)
	}
	q.fill("t", 200, time.Now(), time.Millisecond)
	q.awaitField("/stats", "counts.succeeded", 200)
	var effects int
	require.NoError(t, db.QueryRow("SELECT COUNT(*) FROM effects").Scan(&effects))
	assert.Equal(t, 200, effects)
	assert.Contains(t, q.awaitState("hopeless", "DEAD").at("last_error"), "no such order")

	// A task that falls due after the lease's length shows that the lease has been extended.
	q.ok("POST /tasks", `{"id": "later", "delay": "5s"}`)
	q.awaitState("later", "SUCCEEDED")
	assert.Equal(t, "1", q.ok("POST /tasks/endless:cancel", "").at("task.attempts"))
	assert.ErrorIs(t, <-lost, client.ErrLeaseLost)
	stop()
	working.Wait()
	assert.Equal(t, "SNOOZED", q.ok("GET /tasks/interrupted", "").at("history.0.result"))
}

func TestTheGoWorkerLeavesANodeThatHasNothingForIt(t *testing.T) {
	t.Parallel()
	// Of two deployments with the same queue, the second stands for a node that answers, but finds no task.
	busy, empty := start(t, testenv.SQLite(t)), start(t, testenv.SQLite(t))
	q := newQueue(t, busy, "")
	q.pull(`"timeout": "1m"`)
	c, err := client.New(client.Config{Addresses: []string{empty.GRPCAddr}})
	require.NoError(t, err)
	defer c.Close()
	_, err = c.PutQueue(t.Context(), &delaydv1.Queue{Name: q.name, Pull: &delaydv1.PullTarget{}})
	require.NoError(t, err)

	// Each worker starts at a random node, and has one slot, so all must come to the first.
	const workers = 8
	q.fill("t", workers, time.Now(), time.Millisecond)
	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	for range workers {
		c, err := client.New(client.Config{Addresses: []string{busy.GRPCAddr, empty.GRPCAddr}})
		require.NoError(t, err)
		working.Go(func() {
			defer c.Close()
			assert.NoError(t, c.Work(ctx, q.name, func(context.Context, *delaydv1.Task) error {
				<-ctx.Done()
				return nil
			}, client.WorkOptions{Concurrency: 1}))
		})
	}
	q.awaitField("/stats", "counts.running", workers)
}

func TestACommandRunsForEachTask(t *testing.T) {
	t.Parallel()
	q, folder := newQueue(t, start(t, testenv.SQLite(t)), ""), t.TempDir()
	q.pull(`"retry": {"max_attempts": 1}`)
	cmd := exec.CommandContext(t.Context(), testenv.Build(t, "./cmd/delayd"), "work", q.name, "--server", q.URL, "--",
		"sh", "-c", `cat >"$DELAYD_TASK_ID"; [ "$DELAYD_TASK_ID" = good ] || { echo "no such SKU" >&2; exit 3; }`)
	cmd.Dir = folder
	require.NoError(t, cmd.Start())
	q.ok("POST /tasks", `{"id": "good", "delay": "0s", "payload": "$(touch injected)"}`)
	q.ok("POST /tasks", `{"id": "bad", "delay": "0s"}`)
	q.awaitState("good", "SUCCEEDED")
	assert.Equal(t, "exit status 3: no such SKU", q.awaitState("bad", "DEAD").at("last_error"))
	payload, err := os.ReadFile(filepath.Join(folder, "good"))
	require.NoError(t, err)
	assert.Equal(t, `"$(touch injected)"`, string(payload))
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, cmd.Wait())
}

func TestAGoHandlerThatHangsFailsAtItsTaskTimeout(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	q.pull(`"timeout": "10m", "retry": {"max_attempts": 1}`)
	c, err := client.New(client.Config{Addresses: []string{q.GRPCAddr}})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	goWork(t, c, q.name, func(ctx context.Context, task *delaydv1.Task) error {
		<-ctx.Done()
		assert.ErrorIs(t, context.Cause(ctx), client.ErrTaskTimeout)
		if task.Id == "deaf" {
			<-t.Context().Done()
		}
		return client.Snooze(0)
	}, client.WorkOptions{TaskTimeout: 100 * time.Millisecond})
	for _, id := range []string{"heeding", "deaf"} {
		q.ok("POST /tasks", `{"id": "`+id+`", "delay": "0s"}`)
		assert.Equal(t, "the worker's task timeout of 100ms passed", q.awaitState(id, "DEAD").at("last_error"))
	}
}

func TestTheGuidesWorkerRuns(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("python3"); err != nil {
		testenv.Skip(t, "python3 is not installed: run `apt-get install python3`")
	}
	guide, err := os.ReadFile("../../docs/pull.md")
	require.NoError(t, err)
	_, program, _ := strings.Cut(string(guide), "```python\n")
	program, _, _ = strings.Cut(program, "```")
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	q.pull(`"timeout": "1m"`)
	cmd := exec.Command("python3", "-c", strings.NewReplacer("http://localhost:7080", q.URL, "order-timeout", q.name).Replace(program))
	require.NoError(t, cmd.Start())
	defer func() { _ = errors.Join(cmd.Process.Kill(), cmd.Wait()) }()
	q.ok("POST /tasks", `{"id": "a", "delay": "0s", "payload": {"order_id": 1001}}`)
	q.awaitState("a", "SUCCEEDED")
}

func TestAnExactQueueIsNeverEarlyOnAnyBackend(t *testing.T) {
	t.Parallel()
	for backend, args := range map[string][]string{"wheel": nil, "dbpoll": nil, "zset": {"--redis", testenv.Redis(t)}, "dlx": {"--amqp", testenv.RabbitMQ(t)}} {
		t.Run(backend, func(t *testing.T) {
			q := newQueue(t, start(t, testenv.Store(t), append(args, "--backend", backend)...), `"exact": true`)
			q.fill("t", 200, time.Now().Add(time.Second), 7*time.Millisecond)
			q.awaitAllDelivered(200) // the receiver fails the test for an early one
		})
	}
}
