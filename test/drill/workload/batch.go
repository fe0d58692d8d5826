package workload

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// batchRequest and batchReply are the documented JSON, written out here a second time.
type batchRequest struct {
	Tasks []struct {
		ID      string          `json:"id"`
		Key     string          `json:"key"`
		Attempt int             `json:"attempt"`
		DueAt   time.Time       `json:"due_at"`
		Payload json.RawMessage `json:"payload"`
	} `json:"tasks"`
}

type batchReply struct {
	Results []batchResult `json:"results"`
}

type batchResult struct {
	Key         string    `json:"key"`
	Error       string    `json:"error,omitempty"`
	Never       bool      `json:"never,omitempty"`
	SnoozeUntil time.Time `json:"snooze_until,omitzero"`
}

func (r batchResult) answer() (task.Result, history.Time) {
	switch {
	case r.Never:
		return task.Refused, 0
	case !r.SnoozeUntil.IsZero():
		return task.Snoozed, history.Time(r.SnoozeUntil.UnixMicro())
	case r.Error != "":
		return task.Failed, 0
	default:
		return task.Accepted, 0
	}
}

// serveBatch records a callback for each task. One task's script can delay or fail the whole request.
func (r *receiver) serveBatch(w http.ResponseWriter, request *http.Request, arrived history.Time, body []byte) {
	var batch batchRequest
	if err := json.Unmarshal(body, &batch); err != nil { // its node was lost while it wrote
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	scripts := map[string]script{} // by key
	for _, t := range batch.Tasks {
		scripts[t.Key] = r.w.newOrder(batchQueue, t.ID).script.on(t.Attempt)
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	results, status, stalled := r.performBatch(request, scripts)

	for _, t := range batch.Tasks {
		payload := r.w.newOrder(batchQueue, t.ID).recognise(t.Payload)
		callback := history.Callback{
			At: arrived, Answered: history.Now(), Key: t.Key, Attempt: t.Attempt, DueAt: history.Time(t.DueAt.UnixMicro()),
			Payload: payload, Garbled: payload == "", Batch: len(batch.Tasks), Answer: task.Failed,
		}
		at := slices.IndexFunc(results, func(result batchResult) bool { return result.Key == t.Key })
		if at >= 0 {
			callback.Answer, callback.SnoozeUntil = results[at].answer()
		}
		switch {
		case status != http.StatusOK:
			callback.Mishap = history.BatchFailed
		case stalled:
			callback.Mishap = history.BatchStalled
		case at < 0:
			callback.Mishap = history.LeftOut
		}
		r.w.Update(batchQueue, t.ID, func(t *history.Task) { t.Callbacks = append(t.Callbacks, callback) })
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if status == http.StatusOK {
		_ = json.NewEncoder(w).Encode(batchReply{results}) // delayd may have hung up
	}
}

// performBatch takes a batch through the inbox, and then spoils the reply as the scripts say.
func (r *receiver) performBatch(request *http.Request, scripts map[string]script) (results []batchResult, status int, stalled bool) {
	has := map[script]bool{}
	for _, s := range scripts {
		has[s] = true
	}
	if has[failsItsBatch] {
		return nil, http.StatusInternalServerError, false
	}
	reply := httptest.NewRecorder()
	r.perform(r.batchInbox, scripts, reply, request)
	var parsed batchReply
	if reply.Code != http.StatusOK {
		return nil, reply.Code, false
	}
	if json.Unmarshal(reply.Body.Bytes(), &parsed) != nil {
		return nil, http.StatusInternalServerError, false
	}
	return slices.DeleteFunc(parsed.Results, func(result batchResult) bool { return scripts[result.Key] == leftOut }), http.StatusOK, has[applyThenStall]
}
