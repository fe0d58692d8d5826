// Package vectors_test holds the Go packages to the cases that the Java library's VectorsTest reads too.
package vectors_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/target"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

func read(t *testing.T, file string, into any) {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, into))
}

// limitCase is a schedule. What it leaves out is valid.
type limitCase struct {
	Name, Queue, ID string
	Delay           time.Duration `json:"delay_ns"`
	DueAt           time.Time     `json:"due_at"`
	PayloadBytes    int           `json:"payload_bytes"`
	ContentType     string        `json:"content_type"`

	Refused string // the field that the error names; or else the row has
	DelayMS int64  `json:"delay_ms"`
	DueAtMS int64  `json:"due_at_ms"`
}

func (c limitCase) schedule(ctx context.Context, tx *sql.Tx) error {
	payload, contentType := make([]byte, c.PayloadBytes), outbox.ContentType(c.ContentType)
	if c.DueAt.IsZero() {
		return outbox.Schedule(ctx, tx, c.Queue, c.ID, c.Delay, payload, contentType)
	}
	return outbox.ScheduleAt(ctx, tx, c.Queue, c.ID, c.DueAt, payload, contentType)
}

func TestLimits(t *testing.T) {
	var vectors struct {
		MaxBatch   int `json:"max_batch"`
		MaxRequest int `json:"max_request"`
		Cases      []json.RawMessage
	}
	read(t, "limits.json", &vectors)
	assert.Equal(t, task.MaxBatch, vectors.MaxBatch)
	assert.Equal(t, task.MaxRequest, vectors.MaxRequest)
	require.NotEmpty(t, vectors.Cases)

	db := testenv.OpenApplication(t, testenv.SQLite(t), outbox.MySQLSchema, outbox.SQLiteSchema)
	for _, text := range vectors.Cases {
		c := limitCase{Queue: "q", ID: "a"}
		require.NoError(t, json.Unmarshal(text, &c))
		t.Run(c.Name, func(t *testing.T) {
			tx, err := db.Begin()
			require.NoError(t, err)
			defer tx.Rollback()
			err = c.schedule(t.Context(), tx)
			if c.Refused != "" {
				require.ErrorContains(t, err, "outbox: "+c.Refused+": ")
				return
			}
			require.NoError(t, err)
			var delay, dueAt sql.NullInt64
			require.NoError(t, tx.QueryRow(`SELECT delay_ms, due_at_ms FROM delayd_outbox`).Scan(&delay, &dueAt))
			assert.Equal(t, []int64{c.DelayMS, c.DueAtMS}, []int64{delay.Int64, dueAt.Int64})
		})
	}
}

func TestSignatures(t *testing.T) {
	var vectors struct {
		Secrets []string
		Now     int64
		Cases   []struct {
			Name, Key, Timestamp, Signature string
			Body                            []byte `json:"body_base64"`
			Verified                        bool
			AsSent                          bool `json:"as_sent"` // by a queue with all of the secrets
		}
	}
	read(t, "signatures.json", &vectors)
	require.NotEmpty(t, vectors.Cases)
	var keys [][]byte
	for _, secret := range vectors.Secrets {
		key, err := queue.SigningKey(secret)
		require.NoError(t, err)
		keys = append(keys, key)
	}
	in, err := inbox.New(nil, inbox.Config{Secrets: vectors.Secrets})
	require.NoError(t, err)
	receiver := in.VerifyOnly(func(context.Context, inbox.Message) error { return nil })

	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Unix(vectors.Now, 0))) // sets the bubble's clock
		for _, c := range vectors.Cases {
			request, reply := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(c.Body)), httptest.NewRecorder()
			request.Header = http.Header{"Webhook-Id": {c.Key}, "Webhook-Timestamp": {c.Timestamp}, "Webhook-Signature": {c.Signature}}
			receiver.ServeHTTP(reply, request)
			assert.Equal(t, c.Verified, reply.Code == http.StatusNoContent, "%s: %s", c.Name, reply.Body)
			if c.AsSent {
				timestamp, err := strconv.ParseInt(c.Timestamp, 10, 64)
				require.NoError(t, err)
				assert.Equal(t, c.Signature, target.Sign(keys, c.Key, timestamp, c.Body), c.Name)
			}
		}
	})
}
