package service_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

// turnAwayBad answers 503 for the tasks whose ids start with "bad".
func turnAwayBad(c callback, w http.ResponseWriter) {
	if strings.HasPrefix(c.id, "bad") {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func TestFlowFindsTheCapacityOfASlowReceiver(t *testing.T) {
	t.Parallel()
	const tasks, workers, each = 240, 8, 2 * time.Second
	q := newQueue(t, start(t, testenv.Store(t)), `"timeout": "10s"`)
	busy := make(chan struct{}, workers)
	q.answerWith(func(callback, http.ResponseWriter) {
		busy <- struct{}{}
		time.Sleep(each) // the work, which goes on after delayd has given up
		<-busy
	})
	due := time.Now().Add(time.Second)
	q.fill("t", tasks, due, 0)
	q.awaitCallbacks(tasks / 2)
	assert.NotContains(t, q.call(t, "GET /metrics", "").body, fmt.Sprintf("delayd_concurrency_limit{queue=%q} 64", q.name))
	q.awaitAllDelivered(tasks)
	t.Logf("the wave took %v, with %d repeats", time.Since(due), len(q.received())-tasks)
	assert.Less(t, time.Since(due), tasks*each/workers*3/2+slack)
	assert.LessOrEqual(t, len(q.received()), tasks+64)
}

func TestFlowKeepsEverySlotForASlowReceiverWithRoom(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.Store(t)), `"timeout": "10s"`)
	q.answerWith(func(callback, http.ResponseWriter) { time.Sleep(5 * time.Second) })
	q.fill("t", 2*64, time.Now().Add(time.Second), 0)
	q.awaitAllDelivered(2 * 64)
	assert.Len(t, q.received(), 2*64)
	assert.Contains(t, q.call(t, "GET /metrics", "").body, fmt.Sprintf("delayd_concurrency_limit{queue=%q} 64\n", q.name))
}

func TestFlowClaimsNothingWhileConnectionsAreRefused(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.Store(t)), "")
	receiver := q.url
	q.url = "http://127.0.0.1:" + testenv.FreePort(t)
	q.put("")
	q.fill("first", 30, time.Now(), 0)
	await(t, "the hold", func() bool { return q.ok("GET /stats", "").at("hold") != "" })
	ids := q.fill("then", 100, time.Now(), 0)
	const attempt = `"msg":"attempt"`
	before := strings.Count(q.Logs(), attempt)
	await(t, "more probes", func() bool { return strings.Count(q.Logs(), attempt) > before+4 })
	for _, id := range ids[50:] {
		require.Equal(t, "PREVENTED", q.ok("POST /tasks/"+id+":cancel", "").at("outcome"))
	}
	q.url = receiver
	q.put("")
	q.awaitAllDelivered(80)
}

func TestFlowSendsARetryAndAReplayPastBadTasks(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.Store(t)), "")
	q.answerWith(func(c callback, w http.ResponseWriter) {
		if c.id == "replayed" && c.attempt == 1 {
			w.Header().Set("Delayd-Retry", "never")
		}
		if !strings.HasPrefix(c.id, "bad") && c.attempt == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
		turnAwayBad(c, w)
	})
	q.ok("POST /tasks", `{"id": "replayed", "delay": "0s"}`)
	q.awaitState("replayed", "DEAD")
	q.fill("bad", 100, time.Now(), 0)
	q.awaitField("/stats", "hold.reason", "HTTP 503 Service Unavailable")
	for _, step := range [][3]string{{"retried", "POST /tasks", `{"id": "retried", "delay": "0s"}`}, {"replayed", "POST /tasks/replayed:replay", ""}} {
		began := time.Now()
		q.ok(step[1], step[2])
		q.awaitState(step[0], "SUCCEEDED")
		assert.Less(t, time.Since(began), 5*time.Second+slack, step[0])
	}
}

func TestFlowStrandsNoGoodTaskAmongBadOnes(t *testing.T) {
	q := newQueue(t, start(t, testenv.Store(t)), `"expire_after": "30s"`)
	q.answerWith(turnAwayBad)
	first := time.Now().Add(2 * time.Second)
	q.fill("bad", 1500, first, time.Millisecond/10)
	q.requireOnTime(append(q.fill("among", 2, first.Add(50*time.Millisecond), 90*time.Millisecond), q.fill("after", 10, first.Add(time.Second), time.Second/2)...))
	q.awaitField("/stats", "counts.succeeded", 12)
}

func TestFlowLeavesSlotsBesideAMerchantThatHangs(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.Store(t)), `"fair": true`)
	q.answerWith(func(c callback, _ http.ResponseWriter) {
		if strings.HasPrefix(c.id, "hung:") {
			<-t.Context().Done()
		}
	})
	first := time.Now().Add(time.Second)
	q.fill("hung:", 300, first, 0)
	q.requireOnTime(q.fill("other:", 80, first.Add(time.Second), 150*time.Millisecond))
}

func TestFlowGivesASmallMerchantItsTurnUnderMaxRate(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.Store(t)), `"fair": true, "max_rate": 500`)
	q.ok("POST :pause", "")
	q.fill("big:", 5000, time.Now(), 0)
	q.fill("small:", 1, time.Now(), 0)
	q.ok("POST :resume", "")
	q.awaitState("small:00000", "SUCCEEDED")
	for i, c := range q.received() {
		if c.id == "small:00000" {
			assert.Less(t, i, 2500, "it waited for over 5 s of the rate")
		}
	}
}
