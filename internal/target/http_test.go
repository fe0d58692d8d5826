package target

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

func postTo(t *testing.T, handler http.HandlerFunc, timeout time.Duration, edit func(*queue.Settings)) task.Report {
	receiver := httptest.NewServer(handler)
	defer receiver.Close()
	q := &queue.Queue{Name: "orders", Settings: queue.Settings{HTTP: &queue.HTTPTarget{URL: receiver.URL + "/hook?token=hunter2"}}.WithDefaults()}
	if edit != nil {
		edit(&q.Settings)
	}
	target := Factory{}.New(q)
	defer target.Close()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	return target.Deliver(ctx, task.Attempt{
		Task: &task.Task{ID: "order-1", Key: "KEY", Attempts: 2, DueAt: 1_800_000_000_123, Payload: []byte(`{"n": 9007199254740993}`), ContentType: "text/x-json"},
		Now:  task.MillisOf(time.Now()), Traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
	})
}

func TestHTTPRequest(t *testing.T) {
	secrets := []string{"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX"}
	report := postTo(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, `POST /hook {"n": 9007199254740993}`, r.Method+" "+r.URL.Path+" "+string(body))
		for _, secret := range secrets {
			verifier, err := webhooks.NewWebhook(secret)
			assert.NoError(t, err)
			assert.NoError(t, verifier.Verify(body, r.Header))
		}
		for name, want := range map[string]string{
			"Content-Type": "text/x-json", "Webhook-Id": "KEY", "Idempotency-Key": "KEY", "Delayd-Queue": "orders", "Delayd-Task-Id": "order-1",
			"Delayd-Attempt": "2", "Delayd-Due-At": "2027-01-15T08:00:00.123Z", "X-Tenant": "7", "Authorization": "Basic dTpw",
			"Traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
		} {
			assert.Equal(t, want, r.Header.Get(name), name)
		}
	}, time.Minute, func(s *queue.Settings) {
		s.SigningSecrets, s.HTTP.Headers = secrets, map[string]string{"x-tenant": "7"}
		s.HTTP.URL = strings.Replace(s.HTTP.URL, "//", "//u:p@", 1)
	})
	assert.Equal(t, task.Report{Result: task.Accepted, Status: 200}, report)
}

func TestHTTPReplies(t *testing.T) {
	const at = task.Millis(1_893_456_000_000)
	for _, c := range []struct {
		name, header, body string
		status             int
		when               bool
		want               task.Report
	}{
		{name: "2xx", status: 204, want: task.Report{Result: task.Accepted}},
		{name: "never is only for failures", status: 200, header: "Delayd-Retry: never", want: task.Report{Result: task.Accepted}},
		{name: "4xx", status: 404, want: task.Report{Result: task.Failed, Error: "HTTP 404 Not Found"}},
		{name: "500", status: 500, want: task.Report{Result: task.Failed, Error: "HTTP 500"}},
		{name: "503", status: 503, header: "Retry-After: 7", want: task.Report{Result: task.Failed, Error: "503", Unavailable: true, RetryAfter: 7 * time.Second}},
		{name: "redirect", status: 307, header: "Location: /hook", want: task.Report{Result: task.Failed, Error: "redirects are not followed"}},
		{name: "never", status: 503, header: "Delayd-Retry: Never", want: task.Report{Result: task.Refused, Error: "503"}},
		{name: "snooze for", status: 200, header: "Delayd-Snooze: 1h30m", want: task.Report{Result: task.Snoozed, Snooze: task.When{Delay: 90 * time.Minute}}},
		{name: "snooze until", status: 500, header: "Delayd-Snooze: 2030-01-01T08:00:00+08:00", want: task.Report{Result: task.Snoozed, Snooze: task.When{At: at}}},
		{name: "snooze until an HTTP date", status: 200, header: "Delayd-Snooze: Tue, 01 Jan 2030 00:00:00 GMT", want: task.Report{Result: task.Snoozed, Snooze: task.When{At: at}}},
		{name: "snooze without a unit", status: 200, header: "Delayd-Snooze: 30", want: task.Report{Result: task.Failed, Error: "names no unit"}},
		{name: "snooze for ever", status: 200, header: "Delayd-Snooze: 9999d", want: task.Report{Result: task.Failed, Error: "10 years"}},
		{name: "snooze with no value", status: 200, header: "Delayd-Snooze: ", want: task.Report{Result: task.Failed, Error: "not a duration"}},
		{name: "field matches", status: 200, when: true, body: "\uFEFF" + `{"result": {"code": 0.0}}`, want: task.Report{Result: task.Accepted}},
		{name: "field differs", status: 200, when: true, body: `{"result": {"code": "0"}}`, want: task.Report{Result: task.Failed, Error: `"result.code" is "0", not 0`}},
		{name: "field missing", status: 200, when: true, body: `{"result": 0}`, want: task.Report{Result: task.Failed, Error: "no field"}},
		{name: "not JSON", status: 200, when: true, body: "OK", header: "Delayd-Retry: never", want: task.Report{Result: task.Refused, Error: "not JSON"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			report := postTo(t, func(w http.ResponseWriter, _ *http.Request) {
				if name, value, ok := strings.Cut(c.header, ": "); ok {
					w.Header().Set(name, value)
				}
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}, time.Minute, func(s *queue.Settings) {
				if c.when {
					s.HTTP.SuccessWhen = &queue.SuccessWhen{Field: "result.code", Equals: []byte("0")}
				}
			})
			assert.Contains(t, report.Error, c.want.Error)
			assert.Equal(t, c.want.Error == "", report.Error == "")
			c.want.Error, c.want.Status, c.want.Reply = report.Error, c.status, c.body
			assert.Equal(t, c.want, report)
		})
	}
}

func TestHTTPRepliesThatMisbehave(t *testing.T) {
	t.Run("binary, and without end", func(t *testing.T) {
		report := postTo(t, func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				_, _ = w.Write([]byte(strings.Repeat("\xff\x00", 4096)))
			}
		}, time.Minute, nil)
		assert.Equal(t, task.Accepted, report.Result)
		assert.True(t, utf8.ValidString(report.Reply))
		assert.LessOrEqual(t, len(report.Reply), 256)
	})
	t.Run("a body that stalls", func(t *testing.T) {
		report := postTo(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			assert.NoError(t, http.NewResponseController(w).Flush())
			<-r.Context().Done()
		}, time.Second, nil)
		assert.Equal(t, task.Accepted, report.Result)
	})
	t.Run("huge headers", func(t *testing.T) {
		report := postTo(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X", strings.Repeat("x", 1<<20)) }, time.Minute, nil)
		assert.Equal(t, task.Failed, report.Result)
	})
	t.Run("silence", func(t *testing.T) {
		report := postTo(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}, 100*time.Millisecond, nil)
		assert.Equal(t, task.Report{Result: task.Failed, Unavailable: true, Error: "no reply within the queue's timeout"}, report)
	})
	t.Run("a dropped connection", func(t *testing.T) {
		report := postTo(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, time.Minute, nil)
		require.True(t, report.Unavailable && !report.Unreachable)
		assert.NotContains(t, report.Error, "hunter2")
	})
}
