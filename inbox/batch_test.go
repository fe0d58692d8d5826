package inbox_test

import (
	"context"
	cryptorand "crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/task/batch"
	"github.com/delayd/delayd/internal/task/merge"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/worker"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func numbered(n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprint("key", i))
	}
	return keys
}

func signedBatch(secret, body string) *http.Request {
	request := signed(secret, "batch-1", time.Now(), body)
	request.Header.Set("Delayd-Batch", "1")
	request.Header.Set("Delayd-Queue", "q")
	return request
}

// postBatch returns the results that are no success. Each task's payload is its key.
func postBatch(t *testing.T, handler http.Handler, keys []string) (failed []batch.Result) {
	var tasks []string
	for _, key := range keys {
		tasks = append(tasks, fmt.Sprintf(`{"key": %q, "payload": %[1]q}`, key))
	}
	reply := serve(handler, signedBatch(newSecret, `{"tasks": [`+strings.Join(tasks, ",")+`]}`))
	var body struct{ Results []batch.Result }
	assert.NoError(t, json.Unmarshal(reply.Body.Bytes(), &body), reply.Body.String())
	var named []string
	for _, result := range body.Results {
		if named = append(named, result.Key); result != (batch.Result{Key: result.Key}) {
			failed = append(failed, result)
		}
	}
	assert.Equal(t, keys, named)
	return failed
}

// verdicts is a handler of either kind. It writes an effect for each message, and fails those whose keys it has.
type verdicts map[string]error

func (v verdicts) one(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
	return effectThen(v[m.Key])(ctx, tx, m)
}

func (v verdicts) many(ctx context.Context, tx *sql.Tx, messages []inbox.Message) error {
	defer clear(messages) // which must not confuse the inbox
	for _, m := range messages {
		if err := v.one(ctx, tx, m); err != nil {
			return err
		}
	}
	return nil
}

func (r receiver) assertEffects(t *testing.T, want int) {
	t.Helper()
	assert.Equal(t, []int{want, want, want},
		[]int{r.count(t, "effects"), r.count(t, "(SELECT DISTINCT payload FROM effects) AS e"), r.count(t, "delayd_inbox")})
}

func TestABatchHandlerGetsTheNewMessagesInOneCall(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		var calls [][]string
		handler := newReceiver(t, url).BatchHandler(func(_ context.Context, _ *sql.Tx, messages []inbox.Message) error {
			var keys []string
			for _, m := range messages {
				keys = append(keys, m.Key)
			}
			calls = append(calls, keys)
			return nil
		})
		assert.Equal(t, http.StatusNoContent, serve(handler, signed(newSecret, "key", time.Now(), "{}")).Code)
		for range 2 {
			assert.Empty(t, postBatch(t, handler, []string{"key ", "key", "KEY", "key "}))
			assert.Empty(t, postBatch(t, handler, numbered(1000)))
		}
		assert.Equal(t, [][]string{{"key"}, {"key ", "KEY"}, numbered(1000)}, calls)
	})
}

func TestAVerdictEndsUpOnTheMessageThatCausedIt(t *testing.T) {
	v := verdicts{
		"key0": errors.New("broken"), "key7": inbox.Never(errors.New("no such SKU")),
		"key8": inbox.Snooze(time.Minute), "key19": inbox.SnoozeUntil(time.Date(2100, 1, 2, 3, 0, 0, 0, time.UTC)),
	}
	testenv.EachApplication(t, func(t *testing.T, url string) {
		r := newReceiver(t, url)
		for _, handler := range []http.Handler{r.Handler(v.one), r.BatchHandler(v.many)} {
			assert.Equal(t, []batch.Result{
				{Key: "key0", Error: new("broken")}, {Key: "key7", Error: new("refused for good: no such SKU"), Never: true},
				{Key: "key8", SnoozeFor: "60000ms"}, {Key: "key19", SnoozeUntil: "2100-01-02T03:00:00Z"},
			}, postBatch(t, handler, numbered(20)))
			r.assertEffects(t, 20-len(v))
			for _, table := range []string{"effects", "delayd_inbox"} {
				_, err := r.db.Exec(`DELETE FROM ` + table)
				require.NoError(t, err)
			}
		}
	})
}

func TestBatchesThatOverlapGiveEachKeyOneEffect(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		r, v := newReceiver(t, url), verdicts{"key13": errors.New("rolled back")}
		random := rand.New(rand.NewPCG(1, 2))
		var callbacks sync.WaitGroup
		for i := range 8 {
			handler, keys := r.BatchHandler(v.many), numbered(60)[i:]
			if i == 4 {
				handler = r.Handler(v.one)
			}
			random.Shuffle(len(keys), func(a, b int) { keys[a], keys[b] = keys[b], keys[a] })
			callbacks.Go(func() {
				// One that keeps losing deadlocks fails, and is sent again.
				assert.Eventually(t, func() bool { return len(postBatch(t, handler, keys)) == 1 }, time.Minute, time.Millisecond)
			})
		}
		callbacks.Wait()
		r.assertEffects(t, 59)
	})
}

func TestOnlyVerifiedBatchesAreHandled(t *testing.T) {
	r := newReceiver(t, testenv.SQLite(t))
	var got []inbox.Message
	handler := r.VerifyOnly(func(_ context.Context, m inbox.Message) error { got = append(got, m); return nil })
	const body = `{"tasks": [{"id": "order-1", "key": "a", "attempt": 2, "due_at": "2030-01-02T03:04:05.000Z",
		"content_type": "text/plain", "traceparent": "00-1", "payload_base64": "/w=="}]}`
	assert.Equal(t, http.StatusUnauthorized, serve(handler, signedBatch(otherSecret, body)).Code)
	for _, body := range []string{
		"[", "{}", `{"tasks": [{"key": "a"}, {}]}`, `{"tasks": [{"key": "` + strings.Repeat("k", 129) + `"}]}`,
		`{"tasks": [` + strings.Repeat(`{"key": "a"},`, 1000) + `{"key": "b"}]}`, body + strings.Repeat(" ", 4<<20),
	} {
		assert.Equal(t, http.StatusBadRequest, serve(handler, signedBatch(newSecret, body)).Code)
	}
	_, err := r.BatchCallbackService(verdicts{}.many).DeliverBatch(t.Context(), grpcBatch("a"))
	assert.Equal(t, codes.Unauthenticated, status.Code(err))
	r.assertEffects(t, 0)

	assert.Equal(t, http.StatusOK, serve(handler, signedBatch(newSecret, body+strings.Repeat(" ", 2<<20))).Code)
	assert.Equal(t, []inbox.Message{{
		Key: "a", Payload: []byte("\xff"), ContentType: "text/plain", Queue: "q", TaskID: "order-1",
		Attempt: 2, DueAt: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Traceparent: "00-1",
	}}, got)
}

func TestTheSignedIDSaysWhatIsABatch(t *testing.T) {
	const body = `{"tasks": [{"key": "inner"}]}`
	var got []string
	handler := newReceiver(t, testenv.SQLite(t)).VerifyOnly(func(_ context.Context, m inbox.Message) error { got = append(got, m.Key); return nil })
	key := cryptorand.Text()
	for _, c := range []struct {
		id, header string
		status     int
		handled    []string
	}{
		{"batch-" + key, "", http.StatusOK, []string{"inner"}},
		{"a-test", "1", http.StatusOK, []string{"inner"}},
		{key, "", http.StatusNoContent, []string{key}},
		{key, "1", http.StatusBadRequest, nil},
	} {
		got = nil
		request := signed(newSecret, c.id, time.Now(), body)
		request.Header.Set("Delayd-Batch", c.header)
		assert.Equal(t, c.status, serve(handler, request).Code, c)
		assert.Equal(t, c.handled, got, c)
	}
}

func grpcBatch(keys ...string) *delaydv1.DeliverBatchRequest {
	request := &delaydv1.DeliverBatchRequest{}
	for _, key := range keys {
		request.Tasks = append(request.Tasks, &delaydv1.DeliverRequest{Key: key})
	}
	return request
}

func TestAnOutageInAGRPCBatchIsNoTasksResult(t *testing.T) {
	in, err := inbox.New(newReceiver(t, testenv.SQLite(t)).db, inbox.Config{Unsigned: true})
	require.NoError(t, err)
	down := status.Error(codes.Unavailable, "down")
	service := in.BatchCallbackService(verdicts{"a": down, "b": down, "never": inbox.Never(down)}.many)

	_, err = service.DeliverBatch(t.Context(), grpcBatch("a", "b"))
	assert.Equal(t, down, err)
	reply, err := service.DeliverBatch(t.Context(), grpcBatch("a", "never"))
	require.NoError(t, err)
	require.Len(t, reply.Results, 1)
	assert.Equal(t, []any{"never", true}, []any{reply.Results[0].Key, reply.Results[0].Never})
}

func TestABatchWorkersTasksShareTransactions(t *testing.T) {
	testenv.EachServer(t, func(t *testing.T, url string) {
		r, keys := newReceiver(t, url), numbered(100)
		v := verdicts{"key50": inbox.Snooze(time.Minute), "key60": inbox.Never(nil)}
		var arrived sync.WaitGroup
		arrived.Add(len(keys))
		var calls, largest atomic.Int32
		work := r.BatchWorker(func(ctx context.Context, tx *sql.Tx, messages []inbox.Message) error {
			if calls.Add(1) <= merge.MaxSenders {
				arrived.Wait()
			}
			if size := int32(len(messages)); size > largest.Load() {
				largest.Store(size)
			}
			if slices.ContainsFunc(messages, func(m inbox.Message) bool { return m.Key == "key70" }) {
				panic("bug")
			}
			return v.many(ctx, tx, messages)
		})

		want := map[string]error{"key50": worker.Snooze{For: time.Minute}, "key60": worker.Never{Reason: inbox.ErrNever}, "key70": errors.New("panic: bug")}
		var tasks sync.WaitGroup
		for _, key := range keys {
			tasks.Go(func() {
				arrived.Done()
				assert.Equal(t, want[key], work(t.Context(), &delaydv1.Task{Key: key, Payload: []byte(key)}), key)
			})
		}
		tasks.Wait()
		r.assertEffects(t, len(keys)-len(want))
		assert.Greater(t, largest.Load(), int32(1))
	})
}
