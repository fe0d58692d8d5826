package service_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/testenv"
)

// goWork runs a Go worker until the test ends.
func goWork(t *testing.T, c *client.Client, queue string, handle client.Handler, options client.WorkOptions) {
	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	working.Go(func() { assert.NoError(t, c.Work(ctx, queue, handle, options)) })
	t.Cleanup(func() {
		stop()
		working.Wait()
	})
}

// commandWorker is a running `delayd work`, in a folder and a process group of its own.
type commandWorker struct {
	*exec.Cmd
	q *queue
}

func startWork(q *queue, args ...string) commandWorker {
	cmd := exec.CommandContext(q.t.Context(), testenv.Build(q.t, "./cmd/delayd"), append([]string{"work", q.name}, args...)...)
	cmd.Dir, cmd.SysProcAttr = q.t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "DELAYD_SERVER="+q.URL, "DELAYD_TOKEN=secret-token", "DELAYD_STORE=secret-store", "SHOP=open")
	log, err := os.Create(filepath.Join(cmd.Dir, "log"))
	require.NoError(q.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(q.t, cmd.Start())
	return commandWorker{cmd, q}
}

// startJobs starts a worker whose jobs are scripts, each with a child that reads a pipe until the test closes it.
func startJobs(t *testing.T, settings string, flags ...string) commandWorker {
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	q.pull(settings + `, "retry": {"max_attempts": 1}`)
	return startWork(q, append(flags, "--stop-timeout", "10m", "--", "sh", "-c", `echo $$ >pid; cat "$DELAYD_TASK_ID" >/dev/null; exit $?`)...)
}

// runJob returns the pipe of a job that has started.
func (w commandWorker) runJob(id string) (pipe *os.File) {
	t, path := w.q.t, filepath.Join(w.Dir, id)
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	w.q.ok("POST /tasks", `{"id": "`+id+`", "delay": "0s"}`)
	await(t, "the script's child", func() bool {
		pipe, _ = os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	t.Cleanup(func() { _ = pipe.Close() })
	return pipe
}

func awaitDeath(t *testing.T, pipe *os.File) {
	await(t, "the child's death", func() bool {
		_, err := pipe.WriteString(".")
		return errors.Is(err, syscall.EPIPE)
	})
}

func (w commandWorker) read(name string) string {
	text, err := os.ReadFile(filepath.Join(w.Dir, name))
	require.NoError(w.q.t, err)
	return string(text)
}

func (w commandWorker) awaitLog(text string) {
	await(w.q.t, "the worker to log "+text, func() bool { return strings.Contains(w.read("log"), text) })
}

// awaitExtension waits until the lease of the only job has been extended.
func (w commandWorker) awaitExtension() {
	await(w.q.t, "an extension", func() bool {
		return strings.Contains(w.q.call(w.q.t, "GET /metrics", "").body, `method="AckTasks"`)
	})
}

func (q *queue) awaitDraining() {
	await(q.t, "the node to drain", func() bool {
		r := q.call(q.t, "GET /readyz", "")
		return r.status == http.StatusServiceUnavailable && strings.Contains(r.body, "stopping")
	})
}

func TestADrainingNodeTakesAcksButLeasesNothing(t *testing.T) {
	t.Parallel()
	n := start(t, testenv.SQLite(t))
	pushed, pulled := newQueue(t, n, `"timeout": "10m"`), newQueue(t, n, "")
	pulled.pull(`"timeout": "10m"`)
	release := pushed.stall()
	pushed.ok("POST /tasks", `{"id": "slow", "delay": "0s"}`)
	pushed.awaitCallbacks(1)
	pulled.ok("POST /tasks", `{"id": "job", "delay": "0s"}`)
	lease := pulled.ok("POST /tasks:lease", `{"wait": "30s"}`)

	require.NoError(t, n.Signal(syscall.SIGTERM))
	pulled.awaitDraining()
	await(t, "gRPC health to fail", func() bool { return pulled.grpcHealth().String() == "NOT_SERVING" })
	pulled.refused("POST /tasks:lease", `{"wait": "30s"}`, 503, "NOT_DISPATCHING", "stopping")
	assert.Equal(t, "RUNNING", pulled.ack(lease, `, "extend": "1m"`))
	assert.Equal(t, "SUCCEEDED", pulled.ack(lease, ""))
	assert.Len(t, pulled.fill("over-grpc", 1, time.Now(), 0), 1)
	release()
	require.NoError(t, n.Wait())
}

func TestAJobOutlastsAnAbsenceOfItsOnlyNode(t *testing.T) {
	t.Parallel()
	w := startJobs(t, `"timeout": "10s"`)
	job := w.runJob("a")
	w.awaitExtension()
	require.NoError(t, w.q.Stop())
	time.Sleep(10 * time.Second) // the absence, which is as long as the first lease
	require.NoError(t, w.q.Start())
	w.awaitLog(`lease is extended again" id=a`)
	assert.Contains(t, w.read("log"), "extending a task's lease failed")
	require.NoError(t, job.Close())
	w.q.awaitState("a", "SUCCEEDED")
}

func TestAJobWhoseLeaseRunsOutIsKilledAndTheLogSaysWhy(t *testing.T) {
	t.Parallel()
	w := startJobs(t, `"timeout": "3s"`)
	job := w.runJob("a")
	w.q.Kill()
	awaitDeath(t, job)
	w.awaitLog(`its work is stopped" id=a error="no node extended it in time`)
}

func TestACommandDiesWithItsLeaseButNotOfCtrlCOrAHangUp(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP} {
		w := startJobs(t, `"timeout": "6s"`)
		job := w.runJob("cancelled")
		w.q.ok("POST /tasks/cancelled:cancel", "")
		awaitDeath(t, job)
		w.awaitLog(`its work is stopped" id=cancelled`)

		job = w.runJob("interrupted")
		require.NoError(t, syscall.Kill(-w.Process.Pid, sig)) // as a terminal does
		require.NoError(t, job.Close())
		w.q.awaitState("interrupted", "SUCCEEDED")
		if sig != syscall.SIGHUP || !signal.Ignored(sig) { // under nohup the worker carries on
			require.NoError(t, w.Wait())
		}
	}
}

func TestACommandDiesWithItsWorker(t *testing.T) {
	t.Parallel()
	w := startJobs(t, `"timeout": "15s"`)
	job := w.runJob("a")
	w.awaitExtension() // by when the guard has heard of the job
	require.NoError(t, syscall.Kill(-w.Process.Pid, syscall.SIGKILL))
	awaitDeath(t, job)
}

func TestASIGTERMThatAlsoReachesTheCommandSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	w := startJobs(t, `"timeout": "10m"`)
	terminate := func(id string) {
		w.runJob(id)
		pid, err := strconv.Atoi(strings.TrimSpace(w.read("pid")))
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(-pid, syscall.SIGTERM))
	}
	terminate("alone")
	assert.Contains(t, w.q.awaitState("alone", "DEAD").at("last_error"), "signal: terminated")

	terminate("both")
	require.NoError(t, w.Process.Signal(syscall.SIGTERM))
	require.NoError(t, w.Wait())
	assert.Equal(t, "SNOOZED", w.q.ok("GET /tasks/both", "").at("history.0.result"))
}

func TestACommandThatHangsIsKilledAtItsTaskTimeout(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	q.pull(`"timeout": "10m", "retry": {"max_attempts": 1}`)
	w := startWork(q, "--task-timeout", "200ms", "--", "sleep", "600")
	for _, id := range []string{"a", "b"} { // the second shows that the only slot is free again
		q.ok("POST /tasks", `{"id": "`+id+`", "delay": "0s"}`)
		assert.Equal(t, "the worker's task timeout of 200ms passed", q.awaitState(id, "DEAD").at("last_error"))
		w.awaitLog(`its attempt fails" id=` + id)
	}
}

func TestACommandGetsNoSecretOfDelayds(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	q.pull(`"timeout": "10m"`)
	w := startWork(q, "--", "sh", "-c", `echo "$DELAYD_TOKEN$DELAYD_STORE$DELAYD_SERVER $SHOP $DELAYD_TASK_ID" >seen`)
	q.ok("POST /tasks", `{"id": "a", "delay": "0s"}`)
	q.awaitState("a", "SUCCEEDED")
	assert.Equal(t, q.URL+" open a\n", w.read("seen"))
}
