package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/delayd/delayd/internal/task"
	batchjson "github.com/delayd/delayd/internal/task/batch"
)

// callback is what listen prints of one task.
type callback struct {
	ReceivedAt    time.Time       `json:"received_at"`
	Queue         string          `json:"queue"`
	ID            string          `json:"id"`
	Key           string          `json:"key"`
	Attempt       int             `json:"attempt"`
	DueAt         time.Time       `json:"due_at"`
	ContentType   string          `json:"content_type"`
	Payload       json.RawMessage `json:"payload,omitempty"`
	PayloadBase64 []byte          `json:"payload_base64,omitempty"`
	Batch         int             `json:"batch,omitempty"` // how many tasks the request had, if it was a batch
	Signature     string          `json:"signature"`
	Status        int             `json:"status"`

	payload []byte
}

// answer is what listen says to a request.
type answer struct {
	status int
	effect string            // on the task, in words
	result *batchjson.Result // for each task; nil if the status fails the whole request
}

func (l *listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := batchjson.ReadBody(w, r)
	var callbacks []callback
	if err == nil {
		callbacks, err = callbacksOf(r, body)
	}
	if err != nil || r.Method != http.MethodPost || r.Header.Get(webhooks.HeaderWebhookID) == "" {
		http.Error(w, "this is delayd listen, which takes only delayd's callbacks", http.StatusBadRequest)
		return
	}
	now, signature := time.Now(), l.signature(r.Header, body)
	a := l.answer(signature)
	byResults := batchjson.Is(r) && a.result != nil
	if byResults {
		a.status = http.StatusOK
	}

	var results []batchjson.Result
	for _, c := range callbacks {
		c.ReceivedAt, c.Queue, c.Signature, c.Status = now, r.Header.Get("Delayd-Queue"), signature, a.status
		if err := l.print(c, a.effect); err != nil {
			http.Error(w, "delayd listen: "+err.Error(), http.StatusInternalServerError)
			return
		}
		if byResults {
			a.result.Key = c.Key
			results = append(results, *a.result)
		}
	}
	if byResults {
		batchjson.Reply(w, results)
	} else {
		a.sendStatus(w)
	}
}

func callbacksOf(r *http.Request, body []byte) ([]callback, error) {
	if !batchjson.Is(r) {
		c := callback{ID: r.Header.Get("Delayd-Task-Id"), Key: r.Header.Get(webhooks.HeaderWebhookID), ContentType: r.Header.Get("Content-Type"), payload: body}
		// These two only inform, so they stay zero if they are missing.
		c.Attempt, _ = strconv.Atoi(r.Header.Get("Delayd-Attempt"))
		c.DueAt, _ = time.Parse(time.RFC3339, r.Header.Get("Delayd-Due-At"))
		return []callback{c}, nil
	}
	tasks, err := batchjson.Decode(body)
	callbacks := make([]callback, len(tasks))
	for i, t := range tasks {
		callbacks[i] = callback{ID: t.ID, Key: t.Key, Attempt: t.Attempt, DueAt: t.DueAt, ContentType: t.ContentType, Batch: len(tasks), payload: t.Bytes()}
	}
	return callbacks, err
}

func (l *listener) answer(signature string) answer {
	switch {
	case l.verifier != nil && signature != "valid":
		return answer{http.StatusUnauthorized, "the queue does not sign with this secret", nil}
	case l.snooze != nil:
		delay := task.FormatDuration(l.snooze.AsDuration())
		return answer{l.status, "snoozed for " + delay, &batchjson.Result{SnoozeFor: delay}}
	case l.never:
		return answer{l.status, "refused for good, so the task is DEAD", &batchjson.Result{Error: new("delayd listen: refused for good"), Never: true}}
	case l.status >= http.StatusMultipleChoices:
		return answer{l.status, "a failed attempt", nil}
	default:
		return answer{l.status, "done", &batchjson.Result{}}
	}
}

// sendStatus gives the answer as a status and headers.
func (a answer) sendStatus(w http.ResponseWriter) {
	if a.result != nil && a.result.SnoozeFor != "" {
		w.Header().Set("Delayd-Snooze", a.result.SnoozeFor)
	}
	if a.result != nil && a.result.Never {
		w.Header().Set("Delayd-Retry", "never")
	}
	http.Error(w, "delayd listen: "+a.effect, a.status)
}

func (l *listener) signature(header http.Header, payload []byte) string {
	switch {
	case header.Get(webhooks.HeaderWebhookSignature) == "":
		return "none"
	case l.verifier == nil:
		return "unchecked"
	case l.verifier.Verify(payload, header) != nil:
		return "invalid"
	default:
		return "valid"
	}
}

func (l *listener) print(c callback, effect string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.json {
		if strings.Contains(c.ContentType, "json") && json.Valid(c.payload) {
			c.Payload = c.payload
		} else {
			c.PayloadBase64 = c.payload
		}
		data, err := json.Marshal(c)
		if err != nil {
			return err
		}
		return l.jsonLine(data)
	}
	var company string
	if c.Batch > 0 {
		company = fmt.Sprintf(", in a batch of %d", c.Batch)
	}
	l.say("")
	l.say("%s  %s %s, attempt %d, %s after it was due%s", c.ReceivedAt.Format("15:04:05.000"), c.Queue, c.ID, c.Attempt,
		task.FormatDuration(c.ReceivedAt.Sub(c.DueAt).Round(time.Millisecond)), company)
	l.table([][]string{
		{"  payload", payloadText(c.payload)}, {"  key", c.Key}, {"  signature", c.Signature},
		{"  answered", fmt.Sprintf("%d: %s", c.Status, effect)},
	})
	return nil
}
