// Package batch is the JSON of an HTTP callback that carries many tasks, for both of its ends.
package batch

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const (
	// Header holds the number of a batch's tasks. It is not signed.
	Header = "Delayd-Batch"
	// IDPrefix begins a batch's Webhook-Id, which is signed.
	IDPrefix = "batch-"

	idHeader = "Webhook-Id"
)

// taskKey matches every key that delayd gives a task, be it random or made from an outbox's row.
var taskKey = regexp.MustCompile(`^[A-Z2-7]{26,}$`)

// Encode returns a request's body. It is written by hand because encoding/json would change a payload's bytes.
func Encode(attempts []task.Attempt) []byte {
	const usualFields = 256
	size := 0
	for _, a := range attempts {
		size += usualFields + len(a.Task.Payload)
	}
	out := append(make([]byte, 0, size), `{"tasks":[`...)
	for i, a := range attempts {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendTask(out, a)
	}
	return append(out, "]}"...)
}

func appendTask(out []byte, a task.Attempt) []byte {
	t := a.Task
	out = appendString(append(out, `{"id":`...), t.ID)
	out = appendString(append(out, `,"key":`...), t.Key)
	out = strconv.AppendInt(append(out, `,"attempt":`...), int64(t.Attempts), 10)
	out = appendString(append(out, `,"due_at":`...), t.DueAt.String())
	out = appendString(append(out, `,"content_type":`...), t.ContentType)
	if a.Traceparent != "" {
		out = appendString(append(out, `,"traceparent":`...), a.Traceparent)
	}
	// A reader would drop the white space around a value.
	if len(bytes.TrimSpace(t.Payload)) == len(t.Payload) && task.IsJSONType(t.ContentType) && task.Embeddable(t.Payload) {
		out = append(append(out, `,"payload":`...), t.Payload...)
		return append(out, '}')
	}
	out = base64.StdEncoding.AppendEncode(append(out, `,"payload_base64":"`...), t.Payload)
	return append(out, `"}`...)
}

func appendString(out []byte, text string) []byte {
	if strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' }) {
		quoted, _ := json.Marshal(text) // any string can be written
		return append(out, quoted...)
	}
	return append(append(append(out, '"'), text...), '"')
}

// Is reports whether a callback is a batch. Its id is enough, since a proxy may drop the header.
func Is(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get(idHeader), IDPrefix) || r.Header.Get(Header) != ""
}

// ReadBody returns the body of a callback of either kind, unless it is larger than any that delayd sends.
// It refuses a task's callback that claims to be a batch, whose signed payload would otherwise be read as tasks.
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	what, limit := "a payload of at most 256 KiB", int64(task.MaxPayload)
	if Is(r) {
		if taskKey.MatchString(r.Header.Get(idHeader)) {
			return nil, errors.New("the request has Delayd-Batch, but its Webhook-Id is the key of one task; remove whatever adds that header")
		}
		what, limit = "a batch of at most 4 MiB", task.MaxRequest
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", what, err)
	}
	return body, nil
}

// Task is one task of a request, as its receiver reads it.
type Task struct {
	ID            string          `json:"id"`
	Key           string          `json:"key"`
	Attempt       int             `json:"attempt"`
	DueAt         time.Time       `json:"due_at"`
	ContentType   string          `json:"content_type"`
	Traceparent   string          `json:"traceparent"`
	Payload       json.RawMessage `json:"payload"`
	PayloadBase64 []byte          `json:"payload_base64"`
}

// Bytes returns the payload, in whichever form it came.
func (t Task) Bytes() []byte {
	if t.PayloadBase64 != nil {
		return t.PayloadBase64
	}
	return t.Payload
}

// Decode returns the tasks in a request's body.
func Decode(body []byte) ([]Task, error) {
	var request struct {
		Tasks []Task `json:"tasks"`
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, fmt.Errorf("the body is not a batch: %w", err)
	}
	if len(request.Tasks) == 0 || len(request.Tasks) > task.MaxBatch {
		return nil, errors.New(`the body is not a batch: "tasks" must hold 1 to 1,000 tasks`)
	}
	return request.Tasks, nil
}
