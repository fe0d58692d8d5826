package taskfile

import (
	"bytes"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

var exportedColumns = []string{
	"id", "state", "due_at", "next_attempt_at", "attempts", "last_error", "created_at", "finished_at", "key", "content_type", "payload", "payload_base64",
}

// historyColumn follows exportedColumns, if it is asked for.
const historyColumn = "history"

// exported is a task under the names of exportedColumns, in their order. A JSON payload is added by hand, to keep its bytes.
type exported struct {
	ID            string          `json:"id"`
	State         string          `json:"state"`
	DueAt         string          `json:"due_at,omitempty"`
	NextAttemptAt string          `json:"next_attempt_at,omitempty"`
	Attempts      int32           `json:"attempts"`
	LastError     string          `json:"last_error,omitempty"`
	CreatedAt     string          `json:"created_at"`
	FinishedAt    string          `json:"finished_at,omitempty"`
	Key           string          `json:"key"`
	ContentType   string          `json:"content_type"`
	Payload       string          `json:"-"`
	PayloadBase64 string          `json:"payload_base64,omitempty"`
	History       json.RawMessage `json:"history,omitempty"`
}

func export(t *delaydv1.Task, payloadIsText bool) (exported, error) {
	e := exported{
		ID: t.Id, State: t.State.String(), DueAt: timeText(t.DueAt), NextAttemptAt: timeText(t.NextAttemptAt), Attempts: t.Attempts,
		LastError: strings.Map(spaceIfHidden, t.LastError), CreatedAt: timeText(t.CreatedAt), FinishedAt: timeText(t.FinishedAt),
		Key: t.Key, ContentType: t.ContentType,
	}
	if payloadIsText {
		e.Payload = string(t.Payload)
	} else {
		e.PayloadBase64 = base64.StdEncoding.EncodeToString(t.Payload)
	}
	if len(t.History) == 0 {
		return e, nil
	}
	events := make([]json.RawMessage, len(t.History))
	for i, event := range t.History {
		var err error
		if events[i], err = apijson.Marshal(event); err != nil {
			return e, err
		}
	}
	history, err := json.Marshal(events)
	e.History = bytes.Map(spaceIfHidden, history)
	return e, err
}

func timeText(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return task.MillisOf(t.AsTime()).String()
}

func isHidden(r rune) bool { return !strconv.IsGraphic(r) }

func spaceIfHidden(r rune) rune {
	if isHidden(r) {
		return ' '
	}
	return r
}

// isPlain reports whether a payload, written as text, would be read back as the same bytes and could not drive a terminal.
func isPlain(t *delaydv1.Task) bool {
	p := t.Payload
	return utf8.Valid(p) && !bytes.ContainsFunc(p, isHidden) && len(bytes.TrimSpace(p)) == len(p) && (!isJSONType(t.ContentType) || json.Valid(p))
}

// Table writes tasks as CSV.
type Table struct{ ByteOrderMark, History bool }

// WriteHeader starts a file.
func (table Table) WriteHeader(out io.Writer) error {
	if table.ByteOrderMark {
		if _, err := io.WriteString(out, "\ufeff"); err != nil {
			return err
		}
	}
	names := exportedColumns
	if table.History {
		names = append(slices.Clip(names), historyColumn)
	}
	return csv.NewWriter(out).WriteAll([][]string{names})
}

// Write writes a row for each task, in which a spreadsheet finds no formula and changes no text.
func (table Table) Write(out io.Writer, tasks []*delaydv1.Task) error {
	rows := make([][]string, len(tasks))
	for i, t := range tasks {
		e, err := export(t, isPlain(t))
		if err != nil {
			return err
		}
		rows[i] = []string{
			guardID(e.ID), e.State, e.DueAt, e.NextAttemptAt, strconv.Itoa(int(e.Attempts)), guard(e.LastError), e.CreatedAt, e.FinishedAt,
			guard(e.Key), guard(e.ContentType), guard(e.Payload), guard(e.PayloadBase64),
		}
		if table.History {
			rows[i] = append(rows[i], string(e.History))
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
}

// WriteJSONLines writes an object for each task.
func WriteJSONLines(out io.Writer, tasks []*delaydv1.Task) error {
	var text []byte
	for _, t := range tasks {
		e, err := export(t, isPlain(t) && isJSONType(t.ContentType) && isEmbeddable(t.Payload))
		if err != nil {
			return err
		}
		object, err := json.Marshal(e)
		if err != nil {
			return err
		}
		text = append(text, object[:len(object)-1]...)
		if e.Payload != "" {
			text = append(append(text, `,"payload":`...), e.Payload...)
		}
		text = append(text, "}\n"...)
	}
	_, err := out.Write(text)
	return err
}

// isEmbeddable is false for null, which is read as no payload, and for JSON that one more level would nest too deep.
func isEmbeddable(payload []byte) bool {
	return string(payload) != "null" && json.Valid([]byte("["+string(payload)+"]"))
}
