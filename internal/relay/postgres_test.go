package relay

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

func TestAPayloadOnPostgresMayBeTextOrBytes(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t))
	const text = `{"path": "C:\\101", "note": "\"\u00e9\"\n"}`
	largest := bytes.Repeat([]byte{0xff}, task.MaxPayload)
	for id, c := range map[string]struct {
		expression string
		value      any
	}{
		"text": {"?", text}, "json": {"CAST(? AS JSON)", text}, "converted": {"convert_to(?, 'UTF8')", text},
		"largest": {"CAST(? AS BYTEA)", largest}, "too-large": {"CAST(? AS BYTEA)", append(largest, 0)}, "not-hex": {"?", `\xyz`},
	} {
		f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, payload) VALUES ('schedule', 'q', ?, 0, `+c.expression+`)`, id, c.value)
	}
	tx, err := f.app.Begin()
	require.NoError(t, err)
	require.NoError(t, outbox.Schedule(t.Context(), outbox.Postgres(tx), "q", "like-hex", 0, []byte(`\x41`)))
	require.NoError(t, tx.Commit())
	f.drain(f.relay())

	for id, want := range map[string]string{"text": text, "json": text, "converted": text, "largest": string(largest), "like-hex": `\x41`} {
		assert.Equal(t, want, string(f.task(id).Payload), id)
	}
	left := f.left()
	assert.Len(t, left, 2)
	assert.Contains(t, left["too-large"], "payload: is 262145 bytes")
	assert.Contains(t, left["not-hex"], "hex digits")
}

func TestNoEncodingOfAPostgresDatabaseStopsTheRelay(t *testing.T) {
	for encoding, want := range map[string]string{"LATIN1": "é", "SQL_ASCII": "\xe9"} {
		server := testenv.Postgres(t)
		name := server[strings.LastIndexByte(server, '/')+1:]
		testenv.OpenApplication(t, server, fmt.Sprintf(`CREATE DATABASE %s_2 TEMPLATE template0 ENCODING '%s' LOCALE 'C'`, name, encoding), "")
		f := newFixture(t, server+"_2")
		f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, payload) VALUES
			('schedule', 'q', 'a', 0, E'\xe9'), ('schedule', 'q', 'quoted in part ' || REPEAT(E'\xe9', 100), 0, NULL), (REPEAT(E'\xe9', 30), REPEAT('q', 99), 'b', 0, NULL)`)
		r := f.relay()
		f.drain(r)
		assert.Equal(t, want, string(f.task("a").Payload), encoding)
		status, err := r.Outbox.Status(t.Context(), "", 10)
		require.NoError(t, err)
		assert.Len(t, status.Refused, 2, encoding)
	}
}

func TestALockedRowOnPostgresHoldsNoOtherUp(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t))
	f.write(opSchedule, "locked", 1)
	f.write(opSchedule, "free", 1)
	tx, err := f.app.Begin()
	require.NoError(t, err)
	defer tx.Rollback()
	_, err = tx.Exec(`SELECT FROM delayd_outbox WHERE task_id = 'locked' FOR UPDATE`)
	require.NoError(t, err)
	r := f.relay()
	f.drain(r)
	assert.Equal(t, map[string]string{"locked": ""}, f.left())
	assert.Equal(t, task.Scheduled, f.task("locked").State)

	require.NoError(t, tx.Rollback())
	f.run(r)
	f.awaitDrained()
}

func TestAWriteThatAnotherNodeCameBeforeSucceedsAtAnyIsolation(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t))
	f.url += "?default_transaction_isolation=serializable"
	f.write(opSchedule, "a", 1)
	f.write(opSchedule, "b", 1)
	f.exec(`UPDATE delayd_outbox SET error = 'refused'`)
	other, err := f.app.Begin()
	require.NoError(t, err)
	_, err = other.Exec(`DELETE FROM delayd_outbox WHERE task_id = 'a'`)
	require.NoError(t, err)
	go func() {
		f.await(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`)
		assert.NoError(t, other.Commit())
	}()
	retried, err := f.relay().Outbox.Retry(t.Context(), "")
	require.NoError(t, err)
	assert.EqualValues(t, 1, retried)
}
