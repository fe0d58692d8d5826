package backends_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/dlxqueue"
	"github.com/delayd/delayd/internal/server"
	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func requireOnTime(t *testing.T, calls []call) {
	t.Helper()
	for _, c := range calls {
		require.Less(t, c.late(), 5*time.Second+slack)
	}
}

// ticking schedules tasks for longer than a test waits, so that some are still
// to come however long its next step takes.
func (q *queue) ticking() []string { return q.series("tick", 600, time.Now(), 400*ms) }

// awaitBackend waits until the backend has woken three more of the ticks, and
// requires that every tick up to then has fired once.
func (q *queue) awaitBackend(ticks []string) {
	q.t.Helper()
	before := q.wakeups("backend", q.node)
	eventually(q.t, "the backend wakes tasks", func() bool { return q.wakeups("backend", q.node) >= before+3 })
	last := len(ticks) - 1
	for last > 0 && len(q.callsTo(ticks[last])) == 0 {
		last--
	}
	q.awaitOnce(ticks[:last+1]...)
}

func TestTheSweepCoversAnOutageAndARefillEndsIt(t *testing.T) {
	t.Parallel()
	together(t, remoteBackends, func(t *testing.T, name string) {
		var remote *testenv.Server
		if name == "dlx" {
			remote = testenv.StartRabbitMQ(t)
		} else {
			remote = testenv.StartRedis(t, append([]string{"--save", ""}, notifications...)...)
		}
		e := startEngine(t, testenv.Store(t), backend{name, remote.URL, dlxqueue.Classic}, withSweep)
		q := newQueue(t, e.node, time.Minute)
		q.settle(e.node)

		remote.Kill()
		swept := q.wakeups("sweep", e.node)
		ticks := q.ticking() // of which the server never hears
		requireOnTime(t, q.awaitOnce(ticks[:3]...))
		require.GreaterOrEqual(t, q.wakeups("sweep", e.node), swept+3)
		require.Error(t, e.Err())

		require.NoError(t, remote.Start())
		eventually(t, "the backend is well", func() bool { return e.Err() == nil })
		q.awaitBackend(ticks)
	})
}

func redisClient(t *testing.T, addr, password string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, Password: password})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestAFlushedRedisIsRefilled(t *testing.T) {
	t.Parallel()
	together(t, []string{"zset", "expiry"}, func(t *testing.T, name string) {
		remote := testenv.StartRedis(t, notifications...)
		e := startEngine(t, testenv.Store(t), backend{name: name, url: remote.URL}, noSweep)
		q := newQueue(t, e.node, time.Minute)
		ticks := q.ticking()
		q.awaitBackend(ticks)
		require.NoError(t, redisClient(t, remote.Addr, "").FlushAll(t.Context()).Err())
		q.awaitBackend(ticks)
	})
}

func TestABlockedBrokerBlocksNeitherTheAPINorAStop(t *testing.T) {
	t.Parallel()
	broker := testenv.StartRabbitMQ(t, "disk_free_limit.absolute = 1000000GB")
	e := startEngine(t, testenv.Store(t), backend{"dlx", broker.URL, dlxqueue.Classic}, withSweep)
	q := newQueue(t, e.node, time.Minute)
	q.series("far", 2000, time.Now().Add(time.Hour), time.Second)
	eventually(t, "the alarm shows", func() bool {
		err := e.Err()
		return err != nil && strings.Contains(err.Error(), "blocking publishers: low on disk")
	})
	requireOnTime(t, q.awaitOnce(q.series("near", 3, time.Now(), 100*ms)...))
	require.Zero(t, q.wakeups("backend", e.node))

	began := time.Now()
	require.NoError(t, e.stop())
	require.Less(t, time.Since(began), 10*time.Second+slack)
}

func TestSwitchingBackendBetweenRestartsLosesNothing(t *testing.T) {
	t.Parallel()
	together(t, allBackends, func(t *testing.T, name string) {
		// It comes back to a server that knows the deployment, but not the newest tasks.
		store, b, other := testenv.Store(t), usual(t, name), backend{name: "dbpoll"}
		if name == other.name {
			other.name = "wheel"
		}
		first := startEngine(t, store, b, noSweep)
		q := newQueue(t, first.node, time.Minute)
		q.settle(first.node)
		require.NoError(t, first.stop())

		second := startEngine(t, store, other, noSweep)
		q.node = second.node
		ticks := q.ticking()
		q.awaitOnce(ticks[0])
		require.NoError(t, second.stop())

		q.node = startEngine(t, store, b, noSweep).node
		q.awaitBackend(ticks)
	})
}

func TestDeploymentsThatShareAServerSeeOnlyTheirOwnHints(t *testing.T) {
	t.Parallel()
	together(t, remoteBackends, func(t *testing.T, name string) {
		b := usual(t, name)
		one, two := startEngine(t, testenv.Store(t), b, noSweep), startEngine(t, testenv.Store(t), b, noSweep)
		ones, twos := newQueue(t, one.node, time.Minute), newQueue(t, two.node, time.Minute)
		first := time.Now().Add(time.Second)
		oneIDs, twoIDs := ones.series("one", 20, first, 20*ms), twos.series("two", 20, first, 20*ms)
		ones.awaitOnce(oneIDs...)
		twos.awaitOnce(twoIDs...)
		for i := range oneIDs {
			require.Empty(t, one.hintsOf(&one.woken, twoIDs[i]))
			require.Empty(t, two.hintsOf(&two.woken, oneIDs[i]))
		}
	})
}

func TestWhatAnAPIOnlyNodeAcceptsIsWokenOnAnother(t *testing.T) {
	t.Parallel()
	together(t, allBackends, func(t *testing.T, name string) {
		store, b := testenv.Store(t), usual(t, name)
		worker := startEngine(t, store, b, noSweep)
		q := newQueue(t, worker.node, time.Minute)
		q.settle(worker.node)
		q.node = startEngine(t, store, b, func(c *server.Config) { c.NoDispatch = true }).node
		delay := time.Duration(0)
		if name == "wheel" || name == "heap" {
			delay = 8 * time.Second // inside the horizon, it would be the sweep's
		}
		q.schedule("accepted", delay)
		q.awaitOnce("accepted")
	})
}

func TestTheHintsOfADeletedQueueAreDiscardedWhenDue(t *testing.T) {
	t.Parallel()
	together(t, remoteBackends, func(t *testing.T, name string) {
		e := startEngine(t, testenv.Store(t), usual(t, name), noSweep)
		q := newQueue(t, e.node, time.Minute)
		q.schedule("orphan", 4*time.Second)
		_, err := e.node.DeleteQueue(t.Context(), &delaydv1.DeleteQueueRequest{Name: q.name, Force: true})
		require.NoError(t, err)
		eventually(t, "the hint leaves the server", func() bool { return len(e.hintsOf(&e.woken, "orphan")) > 0 })
		newQueue(t, e.node, time.Minute).settle(e.node)
		require.Len(t, e.hintsOf(&e.armed, "orphan"), 1)
		require.Empty(t, q.callsTo("orphan"))
	})
}
