package backends_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/internal/conn/redisconn"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const ms = time.Millisecond

func TestConformance(t *testing.T) {
	together(t, allBackends, func(t *testing.T, name string) { conform(t, usual(t, name)) })
}

// conform runs the specification with the sweep off. Every claim in it must be the backend's.
func conform(t *testing.T, b backend) {
	e := startEngine(t, testenv.Store(t), b, noSweep)
	newQueue(t, e.node, time.Minute).settle(e.node)
	specification := map[string]func(*testing.T, *engine, *queue){
		"delays from none to beyond the horizon fire once and never early": func(_ *testing.T, _ *engine, q *queue) {
			var ids []string
			for _, delay := range []time.Duration{6500 * ms, 0, ms, 7 * ms, 130 * ms, 999 * ms, 1000 * ms, 2345 * ms} {
				ids = append(ids, task.FormatDuration(delay))
				q.schedule(task.FormatDuration(delay), delay)
			}
			q.awaitOnce(ids...)
		},
		"tasks fire in due order, not in the order of scheduling": func(t *testing.T, _ *engine, q *queue) {
			ids := q.series("order", 3, time.Now().Add(5*time.Second), -2*time.Second)
			calls := q.awaitOnce(ids...)
			// Two that are overdue together, on a busy machine, may be sent together.
			for i, later := range calls[:2] {
				sooner := calls[i+1]
				require.True(t, sooner.at.Before(later.at) || later.late() > 500*ms, "%v came before %v", later, sooner)
			}
		},
		"very long delays neither fire nor hold up a short one": func(t *testing.T, e *engine, q *queue) {
			long := []time.Duration{time.Hour, 50 * task.Day, task.MaxDelay}
			for _, delay := range long {
				q.schedule(task.FormatDuration(delay), delay)
			}
			q.schedule("short", 2*time.Second)
			q.awaitOnce("short")
			for _, delay := range long {
				require.Empty(t, e.hintsOf(&e.woken, task.FormatDuration(delay)))
			}
		},
		"a task that is rescheduled earlier fires at the new time": func(_ *testing.T, _ *engine, q *queue) {
			q.schedule("earlier", time.Hour)
			q.reschedule("earlier", 1500*ms)
			q.awaitOnce("earlier")
		},
		"a task that is rescheduled later fires only at the new time": func(t *testing.T, _ *engine, q *queue) {
			q.schedule("later", 4*time.Second)
			due := time.Now().Add(6 * time.Second)
			q.reschedule("later", 6*time.Second)
			require.WithinRange(t, q.awaitOnce("later")[0].at, due.Add(-ms), due.Add(patience))
		},
		"a task that is rescheduled to the time it has still fires": func(t *testing.T, e *engine, q *queue) {
			q.schedule("same", 4*time.Second)
			stored, err := e.node.GetTask(t.Context(), &delaydv1.GetTaskRequest{Queue: q.name, Id: "same"})
			require.NoError(t, err)
			_, err = e.node.RescheduleTask(t.Context(), &delaydv1.RescheduleTaskRequest{Queue: q.name, Id: "same", DueAt: stored.DueAt})
			require.NoError(t, err)
			q.awaitOnce("same")
		},
		"a cancelled task does not fire": func(t *testing.T, e *engine, q *queue) {
			ids := q.series("cancel", 2, time.Now().Add(4*time.Second), time.Second)
			reply, err := e.node.CancelTask(t.Context(), &delaydv1.CancelTaskRequest{Queue: q.name, Id: ids[0]})
			require.NoError(t, err)
			require.Contains(t, reply.Outcome.String(), "PREVENTED")
			q.awaitOnce(ids[1])
			require.Empty(t, q.callsTo(ids[0]))
		},
		"a retry and a snooze are woken after their waits": func(t *testing.T, _ *engine, q *queue) {
			q.replyWith(func(attempt int, w http.ResponseWriter) {
				switch attempt {
				case 1:
					w.WriteHeader(http.StatusConflict)
				case 2:
					w.Header().Set("Delayd-Snooze", "1200ms")
				}
			})
			q.schedule("retry", 0)
			q.await(3, "retry")
			calls := q.callsTo("retry")
			require.GreaterOrEqual(t, calls[1].at.Sub(calls[0].at), 290*ms)
			require.GreaterOrEqual(t, calls[2].at.Sub(calls[1].at), 1190*ms)
		},
		"duplicate, early and late hints give one callback": func(_ *testing.T, e *engine, q *queue) {
			q.schedule("duplicate", 2*time.Second)
			h := e.hintsOf(&e.armed, "duplicate")[0]
			for _, shift := range []task.Millis{0, 0, -1900, -1, 1, 300} {
				e.Arm([]task.Hint{{Queue: h.Queue, ID: h.ID, At: h.At + shift}})
			}
			q.schedule("after-duplicates", 3*time.Second)
			q.awaitOnce("after-duplicates", "duplicate")
		},
		"junk in the backend is passed over": func(t *testing.T, e *engine, q *queue) {
			q.schedule("among-junk", 2*time.Second)
			h := e.hintsOf(&e.armed, "among-junk")[0]
			e.Arm([]task.Hint{{Queue: h.Queue, ID: "no-such-task", At: h.At - 1000}, {Queue: 9999, ID: "no-such-queue", At: h.At}})
			writeJunk(t, e)
			q.awaitOnce("among-junk")
		},
	}
	together(t, slices.Sorted(maps.Keys(specification)), func(t *testing.T, promise string) {
		q := newQueue(t, e.node, time.Minute)
		q.settle(e.node)
		backlog := q.wakeups("backlog", e.node)
		specification[promise](t, e, q)
		require.Equal(t, backlog, q.wakeups("backlog", e.node))
		require.Zero(t, q.wakeups("sweep", e.node))
	})
	// Apart from the rest, because a fair queue reads the store to find its groups.
	t.Run("in a fair queue, a small group does not wait for a large one", func(t *testing.T) {
		q := newQueue(t, e.node, time.Minute)
		settings, err := e.node.GetQueue(t.Context(), &delaydv1.GetQueueRequest{Name: q.name})
		require.NoError(t, err)
		settings.Fair, settings.MaxRate = true, 2
		_, err = e.node.PutQueue(t.Context(), settings)
		require.NoError(t, err)
		due := time.Now().Add(2 * time.Second)
		q.series("large:", 500, due, 0) // which take longer than the test's patience
		q.await(1, q.series("small:", 2, due.Add(time.Second), 0)...)
	})
	// Apart from the rest, because the refill that it causes could hide their faults.
	t.Run("a resumed queue fires what fell due meanwhile, and what is still to come", func(t *testing.T) {
		q, clock := newQueue(t, e.node, time.Minute), newQueue(t, e.node, time.Minute)
		_, err := e.node.PauseQueue(t.Context(), &delaydv1.PauseQueueRequest{Name: q.name})
		require.NoError(t, err)
		q.schedule("during", 200*ms)
		q.schedule("after", 3500*ms)
		clock.schedule("resume", 1500*ms)
		clock.awaitOnce("resume")
		require.Empty(t, q.callsTo("during"))
		_, err = e.node.ResumeQueue(t.Context(), &delaydv1.ResumeQueueRequest{Name: q.name})
		require.NoError(t, err)
		q.awaitOnce("during", "after")
	})
}

func writeJunk(t *testing.T, e *engine) {
	junk := []string{"", "junk", "\xff\x00", "1:2", "-1:1:x", "99999999999999999999:1:x", "1:1:'; DROP TABLE"}
	switch e.config.name {
	case "zset", "expiry":
		client, err := redisconn.New(e.config.url)
		require.NoError(t, err)
		defer client.Close()
		prefix := "delayd:" + e.deployment
		for i, text := range junk {
			require.NoError(t, client.ZAdd(t.Context(), fmt.Sprintf("%s:due:%d", prefix, i), redis.Z{Member: text}).Err())
			require.NoError(t, client.Publish(t.Context(), prefix+":soon", text).Err())
			require.NoError(t, client.Set(t.Context(), prefix+":timer:"+text, "", ms).Err())
		}
	case "dlx":
		conn, err := amqp.Dial(e.config.url)
		require.NoError(t, err)
		defer conn.Close()
		channel, err := conn.Channel()
		require.NoError(t, err)
		require.NoError(t, channel.Confirm(false))
		level := fmt.Sprintf("delayd.%s.%s.25ms", e.deployment, e.config.queueType)
		_, err = channel.QueueDeclarePassive(level, true, false, false, false, nil)
		require.NoError(t, err)
		for _, text := range junk {
			confirm, err := channel.PublishWithDeferredConfirm("", level, false, false, amqp.Publishing{Body: []byte(text)})
			require.NoError(t, err)
			require.True(t, confirm.Wait())
		}
	}
}

func TestEveryTaskOfABurstFiresOnce(t *testing.T) {
	together(t, allBackends, func(t *testing.T, name string) { burst(t, usual(t, name)) })
}

func burst(t *testing.T, b backend) {
	e := startEngine(t, testenv.Store(t), b, noSweep)
	q := newQueue(t, e.node, time.Minute)
	q.settle(e.node)
	// Any that are scheduled after this instant are due at once anyway.
	const burstSize = 20_000
	ids := q.series("burst", burstSize, time.Now().Add(burstSize*ms/2), 0)
	q.awaitOnce(ids...)
	q.settle(e.node)
}

func TestAStoppedNodeLeavesNoGoroutineBehind(t *testing.T) {
	for _, name := range allBackends {
		t.Run(name, func(t *testing.T) {
			store, b := testenv.Store(t), usual(t, name)
			before := goleak.IgnoreCurrent()
			e := startEngine(t, store, b, noSweep)
			q := newQueue(t, e.node, time.Minute)
			q.settle(e.node)
			q.schedule("waiting", 3*time.Second)
			require.NoError(t, e.node.conn.Close())
			require.NoError(t, e.stop())
			q.receiver.Close()
			err := goleak.Find(before)
			for deadline := time.Now().Add(10 * time.Second); err != nil && time.Now().Before(deadline); {
				err = goleak.Find(before)
			}
			require.NoError(t, err)
		})
	}
}
