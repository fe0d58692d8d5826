package service_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const twoQuickAttempts = `"retry": {"max_attempts": 2, "min_backoff": "100ms"}`

func (q *queue) awaitCount(state string, n int) {
	q.t.Helper()
	q.awaitField("/stats", "counts."+state, n)
}

func TestABatchCarriesEachDueTaskOnceWithItsPayloadAndTrace(t *testing.T) {
	overBoth(t, func(t *testing.T, open opener) {
		q := open(`"max_batch": 50`, allSucceed)
		traceOf := func(i int) string { return fmt.Sprintf("00-%032x-00000000000000aa-01", i+1) }
		payloads := append([]string{`{"n": 9007199254740993}`, "\xff", "{"}, slices.Repeat([]string{strings.Repeat("x", 256<<10)}, 16)...)
		q.atOnce(func() {
			q.fill("t", 200, time.Now(), 0)
			for i, payload := range payloads {
				_, err := q.tasks.ScheduleTask(metadata.AppendToOutgoingContext(t.Context(), "traceparent", traceOf(i)),
					&delaydv1.ScheduleTaskRequest{Queue: q.name, Id: fmt.Sprint("p", i), DueAt: timestamppb.Now(), Payload: []byte(payload)})
				require.NoError(t, err)
			}
		})
		q.awaitCount("succeeded", 200+len(payloads))
		assert.Len(t, q.received(), 200+len(payloads))
		assert.Equal(t, 50, q.largest())
		for i, payload := range payloads {
			c := q.byID()[fmt.Sprint("p", i)][0]
			assert.True(t, payload == c.body, c.id)
			assert.Equal(t, traceOf(i)[:35], c.header.Get("Traceparent")[:35])
		}

		q.ok("POST /tasks", `{"id": "lone", "delay": "0s"}`)
		q.awaitState("lone", "SUCCEEDED")
	})
}

func TestEachTaskOfABatchHasItsOwnResult(t *testing.T) {
	overBoth(t, func(t *testing.T, open opener) {
		later := time.Now().Add(2 * time.Hour).Truncate(time.Second)
		fields := map[string]string{
			"done": "", "error": `"error": "no luck"`, "never": `"error": "no such SKU", "never": true`, "omitted": leaveOut,
			"for": `"snooze_for": "3600s"`, "until": fmt.Sprintf(`"snooze_until": %q`, later.Format(time.RFC3339)),
		}
		q := open(`"max_batch": 10, `+twoQuickAttempts, func(c callback) string { return fields[c.id] })
		q.atOnce(func() {
			for id := range fields {
				q.ok("POST /tasks", fmt.Sprintf(`{"id": %q, "delay": "0s"}`, id))
			}
		})
		assert.Equal(t, "no luck", q.awaitState("error", "DEAD").at("last_error"))
		assert.Equal(t, "no such SKU", q.awaitState("never", "DEAD").at("last_error"))
		assert.Contains(t, q.awaitState("omitted", "DEAD").at("last_error"), "do not name this task")
		assert.WithinDuration(t, time.Now().Add(time.Hour), q.awaitState("for", "RETRYING").time(t, "next_attempt_at"), patience)
		assert.True(t, later.Equal(q.awaitState("until", "RETRYING").time(t, "next_attempt_at")))
		for id, want := range map[string][]string{
			"done": {"SUCCEEDED"}, "error": {"FAILED", "FAILED"}, "never": {"REFUSED"}, "for": {"SNOOZED"}, "until": {"SNOOZED"},
		} {
			assert.Equal(t, want, q.attemptResults(id), id)
		}
		assert.Regexp(t, "^(HELD )?FAILED FAILED$", strings.Join(q.attemptResults("omitted"), " "), "it pays only once it is alone")
	})
}

func TestATaskThatFailsItsWholeBatchAlonePays(t *testing.T) {
	overBoth(t, func(t *testing.T, open opener) {
		const bad = "t00042"
		q := open(`"max_batch": 100, "retry": {"max_attempts": 1}`, func(c callback) string { return map[string]string{bad: failBatch}[c.id] })
		q.atOnce(func() { q.fill("t", 100, time.Now(), 0) })
		q.awaitState(bad, "DEAD")
		q.awaitCount("succeeded", 99)
		results := q.attemptResults(bad)
		assert.Equal(t, []string{"HELD", "FAILED"}, slices.Compact(slices.Clone(results)))
		assert.LessOrEqual(t, len(results), 5, "it is soon alone")
	})
}

func TestAReceiverThatKnowsNothingOfBatchesLosesNoTask(t *testing.T) {
	t.Parallel()
	n := start(t, testenv.MySQL(t))
	for name, target := range map[string]string{
		`{"results": [`: httpTargetOf(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})),
		"DeliverBatch":  grpcTargetOf(t, singlesOnly{}),
	} {
		q := &queue{t: t, node: n, name: target[1:5]}
		q.ok("PUT ", `{"max_batch": 10, "retry": {"max_attempts": 1}, `+target+`}`)
		q.atOnce(func() { q.fill("t", 5, time.Now(), 0) })
		q.awaitCount("dead", 5)
		lastError := q.ok("GET /tasks/t00000", "").at("last_error")
		assert.Contains(t, lastError, name)
		assert.Contains(t, lastError, "clear the queue's max_batch")
	}
}

type singlesOnly struct {
	delaydv1.UnimplementedCallbackServiceServer
}

func (singlesOnly) Deliver(context.Context, *delaydv1.DeliverRequest) (*delaydv1.DeliverResponse, error) {
	return &delaydv1.DeliverResponse{}, nil
}

func TestMaxRateCountsTheTasksOfBatches(t *testing.T) {
	overBoth(t, func(t *testing.T, open opener) {
		const rate, tasks = 100, 300
		q, began := open(fmt.Sprintf(`"max_batch": 1000, "max_rate": %d`, rate), allSucceed), time.Now()
		q.fill("t", tasks, began, 0)
		for i, c := range q.awaitCallbacks(tasks) {
			// A batch carries up to 200 ms of the rate, and leaves at the start of that time.
			require.LessOrEqual(t, float64(i), rate*(c.at.Sub(began).Seconds()+0.25))
		}
		assert.Greater(t, q.largest(), 1)
	})
}

func TestNoTaskOfAnExactQueuesBatchComesEarly(t *testing.T) {
	overBoth(t, func(t *testing.T, open opener) {
		q, first := open(`"max_batch": 50, "exact": true`, allSucceed), time.Now().Add(2*time.Second)
		q.fill("apart", 200, first, 3*time.Millisecond)
		q.fill("together", 50, first.Add(time.Second), 0)
		q.awaitCount("succeeded", 250)
		assert.Len(t, q.received(), 250) // the receiver has checked their times
		assert.Greater(t, q.largest(), 1)
	})
}

func TestABatchLeavesOutTasksThatHaveExpired(t *testing.T) {
	overBoth(t, func(t *testing.T, open opener) {
		q := open(`"max_batch": 50, "expire_after": "1h"`, allSucceed)
		q.atOnce(func() {
			q.fill("stale", 10, time.Now().Add(-2*time.Hour), 0)
			q.fill("fresh", 10, time.Now(), 0)
		})
		q.awaitCount("dead", 10)
		q.awaitCount("succeeded", 10)
		assert.Len(t, q.received(), 10)
		assert.Equal(t, []string{"EXPIRED"}, q.attemptResults("stale00000"))
	})
}

func TestCancelsAreHonestAboutBatches(t *testing.T) {
	overBoth(t, func(t *testing.T, open opener) {
		cancelled := make(chan struct{})
		release := sync.OnceFunc(func() { close(cancelled) })
		defer release()
		q := open(`"max_batch": 10, "max_concurrency": 2`, func(callback) string { <-cancelled; return `"error": "again"` })
		var ids []string
		q.atOnce(func() { ids = q.fill("t", 200, time.Now(), 0) })
		q.awaitCallbacks(20)
		outcomes := map[string]string{}
		for _, id := range ids {
			outcomes[id] = q.ok("POST /tasks/"+id+":cancel", "").at("outcome")
		}
		release()
		q.ok("POST /tasks", `{"id": "last", "delay": "0s"}`)
		await(t, "a second attempt of the last task", func() bool { return len(q.byID()["last"]) >= 2 })

		sent, prevented := q.byID(), 0
		for id, outcome := range outcomes {
			if outcome == "PREVENTED" {
				prevented++
				assert.Empty(t, sent[id], id)
			} else {
				assert.Equal(t, "MAYBE_DELIVERED", outcome, id)
				assert.LessOrEqual(t, len(sent[id]), 1, "no further attempt of %s starts", id)
			}
		}
		assert.Greater(t, prevented, 100, "few tasks are claimed behind batches that hang")
	})
}

func TestTheInboxsBatchHandlerServesEveryKindOfQueue(t *testing.T) {
	t.Parallel()
	const secret = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct"
	n, db := start(t, testenv.MySQL(t)), testenv.OpenApplication(t, testenv.MySQL(t), inbox.MySQLSchema, inbox.SQLiteSchema)
	in, err := inbox.New(db, inbox.Config{Secrets: []string{secret}})
	require.NoError(t, err)
	verdicts := map[string]error{"t00007": inbox.Never(errors.New("no such SKU")), "t00013": inbox.Snooze(time.Hour), "t00021": errors.New("no luck")}
	handle := func(_ context.Context, _ *sql.Tx, messages []inbox.Message) error {
		for _, m := range messages {
			if err := verdicts[m.TaskID]; err != nil {
				return err
			}
		}
		return nil
	}
	signed := `"timeout": "1m", "signing_secrets": ["` + secret + `"], `
	overHTTP, overGRPC := signed+httpTargetOf(t, in.BatchHandler(handle)), signed+grpcTargetOf(t, in.BatchCallbackService(handle))
	kinds := map[string]string{
		"http": overHTTP, "http-batches": overHTTP + `, "max_batch": 20`, "grpc": overGRPC, "grpc-batches": overGRPC + `, "max_batch": 20`, "pull": `"pull": {}`,
	}
	var queues []*queue
	for name, settings := range kinds {
		q := &queue{t: t, node: n, name: name}
		q.ok("PUT ", "{"+twoQuickAttempts+", "+settings+"}")
		q.fill("t", 40, time.Now(), 0)
		queues = append(queues, q)
	}
	delayd, err := client.New(client.Config{Addresses: []string{n.GRPCAddr}})
	require.NoError(t, err)
	defer delayd.Close()
	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	working.Go(func() {
		assert.NoError(t, delayd.Work(ctx, "pull", in.BatchWorker(handle), client.WorkOptions{Concurrency: 100}))
	})

	for _, q := range queues {
		q.awaitCount("succeeded", 37)
		q.awaitCount("dead", 2)
		q.awaitState("t00013", "RETRYING")
		for id, want := range map[string][]string{"t00007": {"REFUSED"}, "t00013": {"SNOOZED"}, "t00021": {"FAILED", "FAILED"}, "t00020": {"SUCCEEDED"}} {
			assert.Equal(t, want, q.attemptResults(id), "%s of %s", id, q.name)
		}
	}
	var keys int
	require.NoError(t, db.QueryRow(`SELECT COUNT(*) FROM delayd_inbox`).Scan(&keys))
	assert.Equal(t, 37*len(queues), keys)
}
