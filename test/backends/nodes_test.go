package backends_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

// startProcess starts `delayd serve`, built so that a test can skew its clock.
func startProcess(t *testing.T, store string, b backend, env ...string) (*testenv.Node, node) {
	args := []string{"--store", store, "--backend", b.name}
	switch b.name {
	case "zset", "expiry":
		args = append(args, "--redis", b.url)
	case "dlx":
		args = append(args, "--amqp", b.url, "--amqp-queue-type", string(b.queueType))
	}
	process := testenv.DelaydWith(t, testenv.Options{Tags: "drill", Env: env}, args...)
	return process, connect(t, process.HTTPAddr, process.GRPCAddr)
}

func TestThreeNodes(t *testing.T) {
	t.Parallel()
	together(t, allBackends, func(t *testing.T, name string) {
		store, b := testenv.Store(t), usual(t, name)
		processes, nodes := make([]*testenv.Node, 3), make([]node, 3)
		for i := range nodes {
			processes[i], nodes[i] = startProcess(t, store, b)
		}

		t.Run("with no fault each task is called back once", func(t *testing.T) {
			q := newQueue(t, nodes[0], time.Minute)
			q.settle(nodes...)
			var ids []string
			for i, prefix := range []string{"a", "b", "c"} {
				q.node = nodes[i]
				// Some of each node's tasks lie beyond the horizon, where all three race for them.
				ids = append(ids, q.series(prefix, 40, time.Now(), 170*ms)...)
			}
			q.await(1, ids...)
			q.settle(nodes...)
			q.awaitOnce(ids...)
		})

		t.Run("the others deliver what a killed node held and what it was sending", func(t *testing.T) {
			const timeout = 4 * time.Second
			sending, waiting := newQueue(t, nodes[0], timeout), newQueue(t, nodes[0], time.Minute)
			killed := make(chan struct{})
			release := sync.OnceFunc(func() { close(killed) })
			defer release()
			sending.replyWith(func(int, http.ResponseWriter) { <-killed })
			sending.schedule("in-flight", 0)
			first := sending.await(1, "in-flight")[0]
			victim := slices.IndexFunc(nodes, func(n node) bool {
				return sending.wakeups("backend", n)+sending.wakeups("backlog", n)+sending.wakeups("sweep", n) > 0
			})
			waiting.node = nodes[victim]
			held := waiting.series("held", 10, time.Now().Add(2*time.Second), 100*ms)
			processes[victim].Kill()
			release()

			requireOnTime(t, waiting.await(1, held...))
			second := sending.await(2, "in-flight")[0]
			require.Equal(t, first.key, second.key)
			// The sweep, once a second, finds that the lease has ended.
			require.Less(t, second.at.Sub(first.at), timeout+task.LeaseMargin+2*time.Second+slack)
		})
	})
}

func TestANodeWhoseClockIsAMinuteOffIsNeitherEarlyNorLate(t *testing.T) {
	t.Parallel()
	together(t, allBackends, func(t *testing.T, name string) {
		skew := filepath.Join(t.TempDir(), "skew")
		require.NoError(t, os.WriteFile(skew, []byte("1m"), 0o600))
		_, n := startProcess(t, testenv.Store(t), usual(t, name), "DELAYD_CLOCK_SKEW_FILE="+skew)
		q := newQueue(t, n, time.Minute)
		q.settle(n)
		for _, offset := range []string{"0s", "1m"} { // a step back, and a step forward
			ids := q.series("across-"+offset, 10, time.Now(), 300*ms)
			require.NoError(t, os.WriteFile(skew, []byte(offset), 0o600))
			requireOnTime(t, q.awaitOnce(ids...))
			q.settle(n)
		}
	})
}
