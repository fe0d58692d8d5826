package target

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/task/batch"
)

const batchSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"

func attemptOf(key, contentType, payload string) task.Attempt {
	return task.Attempt{Now: task.MillisOf(time.Now()), Task: &task.Task{
		ID: "order-" + key, Key: key, Attempts: 1, DueAt: 1_800_000_000_123, ContentType: contentType, Payload: []byte(payload),
	}}
}

func postBatch(t *testing.T, handler http.HandlerFunc, attempts ...task.Attempt) task.BatchReport {
	receiver := httptest.NewServer(handler)
	defer receiver.Close()
	settings := queue.Settings{HTTP: &queue.HTTPTarget{URL: receiver.URL, Headers: map[string]string{"X-Tenant": "7"}}, SigningSecrets: []string{batchSecret}}
	target := Factory{}.New(&queue.Queue{Name: "orders", Settings: settings.WithDefaults()})
	defer target.Close()
	return target.(task.BatchTarget).DeliverBatch(t.Context(), attempts)
}

func answerBatch(t *testing.T, status int, header, body string) task.BatchReport {
	return postBatch(t, func(w http.ResponseWriter, _ *http.Request) {
		if name, value, ok := strings.Cut(header, ": "); ok {
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}, attemptOf("A", "application/json", "{}"))
}

func TestBatchRequest(t *testing.T) {
	traced := attemptOf("A", "application/json", `{"n": 9007199254740993, "s": "<é>"}`)
	traced.Traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	const want = `{"tasks":[{"id":"order-A","key":"A","attempt":1,"due_at":"2027-01-15T08:00:00.123Z","content_type":"application/json",` +
		`"traceparent":"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01","payload":{"n": 9007199254740993, "s": "<é>"}},` +
		`{"id":"order-B","key":"B","attempt":1,"due_at":"2027-01-15T08:00:00.123Z","content_type":"text/plain; charset=\"utf-8\"","payload_base64":"MTI="}]}`
	ids := map[string]bool{}
	for range 2 {
		postBatch(t, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			assert.Equal(t, want, string(body))
			verifier, _ := webhooks.NewWebhook(batchSecret)
			assert.NoError(t, verifier.Verify(body, r.Header))
			assert.Regexp(t, "^batch-", r.Header.Get("Webhook-Id"))
			ids[r.Header.Get("Webhook-Id")] = true
			for name, want := range map[string]string{"Content-Type": "application/json", "Delayd-Queue": "orders", "Delayd-Batch": "2", "X-Tenant": "7"} {
				assert.Equal(t, want, r.Header.Get(name), name)
			}
		}, traced, attemptOf("B", `text/plain; charset="utf-8"`, "12"))
	}
	assert.Len(t, ids, 2, "each request has an id of its own")
}

func TestNoPayloadSpoilsItsBatch(t *testing.T) {
	deep := strings.Repeat("[", 9999) + strings.Repeat("]", 9999)
	for _, payload := range []string{"", "null", `"text"`, "{", `1}, {"key": "B"`, "\"\xff\"", "\uFEFF{}", deep, "{}\n", " 1", "\t[]\r\n"} {
		tasks, err := batch.Decode(batch.Encode([]task.Attempt{attemptOf("A", "application/json", payload)}))
		require.NoError(t, err)
		require.Len(t, tasks, 1)
		assert.Equal(t, payload, string(tasks[0].Bytes()))
	}
}

func TestBatchResults(t *testing.T) {
	done, inAnHour := task.Report{Result: task.Accepted}, task.Report{Result: task.Snoozed, Snooze: task.When{Delay: time.Hour}}
	in2030 := task.Report{Result: task.Snoozed, Snooze: task.When{At: 1_893_456_000_000}}
	for fields, want := range map[string]task.Report{
		``: done,
		`, "id": 7, "error": null, "never": false, "snooze_for": null`: done,
		`, "error": "no such SKU"`:                                     failed("no such SKU"),
		`, "error": "no such SKU", "never": true`:                      {Result: task.Refused, Error: "no such SKU"},
		`, "snooze_for": "1h"`:                                         inAnHour,
		`, "snoozeFor": "3600s"`:                                       inAnHour,
		`, "snooze_until": "2030-01-01T08:00:00\u002b08:00"`:           in2030,
		`, "error": ""`:                                                failed("error is empty"),
		`, "error": {"code": 1}`:                                       failed(`"error": must be a string`),
		`, "never": "yes"`:                                             failed("true or false"),
		`, "snooze_for": 30`:                                           failed("names no unit"),
		`, "snooze_for": "9999d"`:                                      failed("10 years"),
		`, "snooze_until": "2030-01-01 08:00:00"`:                      failed("no time zone"),
		`, "snooze_for": "1h", "error": "busy"`:                        failed("more than one"),
		`, "success": false, "code": 1`:                                failed(`"code": is unknown`),
		`, "error": "first"}, {"key": "A"`:                             failed("first"),
		`}, {"key": "A", "error": "second"`:                            failed("second"),
	} {
		report := answerBatch(t, 200, "", "\uFEFF"+`{"code": 0, "results": [{"key": "A"`+fields+`}, {"key": "B"}]}`)
		got := report.Named["A"]
		assert.Contains(t, got.Error, want.Error, fields)
		want.Error, want.Status = got.Error, 200
		assert.Equal(t, want, got, fields)
		assert.Equal(t, task.Accepted, report.Named["B"].Result, "%s concerns only its own task", fields)
	}
}

func TestOnlyATaskThatTheReplyNamesHasSucceeded(t *testing.T) {
	const named = `{"results": [{"key": "A"}]}`
	for _, c := range []struct {
		status       int
		header, body string
		want         task.Report
	}{
		{204, "", "", failed("clear the queue's max_batch")},
		{200, "", "OK", failed(`{"results": [`)},
		{200, "", `{"code": 0}`, failed(`{"results": [`)},
		{200, "", `{"results": ["A"]}`, failed(`{"results": [`)},
		{200, "", `{"results": [{"id": "order-A"}]}`, failed("do not name this task's key")},
		{200, "", named[:20] + strings.Repeat(" ", batchReplyLimit) + named[20:], failed("over 1 MiB")},
		{200, "Content-Encoding: br", "\x1b", failed("could not be unpacked")},
		{200, "Content-Length: 99", named[:20], task.Report{Result: task.Failed, Error: "EOF", Unavailable: true}},
		{200, "Delayd-Snooze: 1h", named, failed("named no task")},
		{425, "Delayd-Snooze: 1h", "", failed("named no task")},
		{500, "", named, failed("HTTP 500")},
		{422, "Delayd-Retry: never", "", failed("HTTP 422: the reply named no task")},
		{503, "Retry-After: 7", "", task.Report{Result: task.Failed, Error: "HTTP 503", Unavailable: true, RetryAfter: 7 * time.Second}},
	} {
		report := answerBatch(t, c.status, c.header, c.body)
		assert.NotContains(t, report.Named, "A")
		assert.Contains(t, report.Rest.Error, c.want.Error)
		c.want.Error, c.want.Status, c.want.Reply = report.Rest.Error, c.status, task.Excerpt(c.body)
		assert.Equal(t, c.want, report.Rest)
	}
}

// fullBatch returns the largest batch, and a reply in which each result has the given fields too.
func fullBatch(fields string) (attempts []task.Attempt, reply string) {
	var results []string
	for i := range task.MaxBatch {
		key := fmt.Sprintf("%026d", i)
		attempts = append(attempts, attemptOf(key, "application/json", `{"order_id": 1001, "sku": "tea", "quantity": 2}`))
		results = append(results, `{"key":"`+key+`"`+fields+`}`)
	}
	return attempts, `{"results":[` + strings.Join(results, ",") + `]}`
}

func TestEveryTaskOfAFullBatchCanHaveALongError(t *testing.T) {
	attempts, reply := fullBatch(`,"error":"` + strings.Repeat("x", 900) + `"`)
	report := postBatch(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		_, _ = io.WriteString(packer, reply)
		packer.Close()
	}, attempts...)
	require.Len(t, report.Named, len(attempts))
	assert.Equal(t, strings.Repeat("x", 256), report.Named[attempts[0].Task.Key].Error)
}

func BenchmarkFullBatch(b *testing.B) {
	attempts, reply := fullBatch("")
	b.Run("request", func(b *testing.B) {
		for b.Loop() {
			batch.Encode(attempts)
		}
	})
	b.Run("reply", func(b *testing.B) {
		for b.Loop() {
			judgeBatch(&http.Response{StatusCode: http.StatusOK}, body{text: []byte(reply)}, attempts[0].Now)
		}
	})
}
