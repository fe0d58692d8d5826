package databases

import (
	"context"
	"database/sql"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

func TestAnApplicationOnMySQL57(t *testing.T) {
	t.Parallel()
	url, ctx := testenv.MySQL57(t), t.Context()
	dba := testenv.NewShell(t, url)
	dba.SQL(delayd(t, "outbox schema --dialect mysql57") + delayd(t, "inbox schema --dialect mysql57"))
	db := testenv.OpenApplication(t, url, "CREATE TABLE effects (payload TEXT)", "")
	in, err := inbox.New(db, inbox.Config{Unsigned: true})
	require.NoError(t, err)
	receiver := httptest.NewServer(in.Handler(func(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES (?)", m.Payload)
		return err
	}))
	defer receiver.Close()
	node := testenv.Delayd(t, "--outbox", url)
	delayd(t, "queue put q --url "+receiver.URL, on(node))

	tx, err := db.BeginTx(ctx, nil)
	require.NoError(t, err)
	_, err = tx.Exec("SET time_zone = '-08:00'")
	require.NoError(t, err)
	before := time.Now().UnixMilli()
	require.NoError(t, errors.Join(
		outbox.Schedule(ctx, tx, "q", "unpaid", 0, []byte("1")),
		outbox.Schedule(ctx, tx, "q", "paid", 0, []byte("2")), outbox.Cancel(ctx, tx, "q", "paid"),
		outbox.Schedule(ctx, tx, "q", "later", time.Hour, []byte("3")), outbox.Reschedule(ctx, tx, "q", "later", 2*time.Hour)))
	var first, last int64
	require.NoError(t, tx.QueryRow("SELECT MIN(created_at_ms), MAX(created_at_ms) FROM delayd_outbox").Scan(&first, &last))
	assert.IsNonDecreasing(t, []int64{before, first, last, time.Now().UnixMilli() + 1})
	require.NoError(t, tx.Commit())

	await(t, func() bool {
		return dba.SQL("SELECT payload FROM effects; SELECT id FROM delayd_outbox") == "payload\n1\n"
	})
	assert.Regexp(t, `due_at .*\(in (2h|1h5\dm)`, delayd(t, "task get q later", on(node)))
	assert.Regexp(t, `state +CANCELLED`, delayd(t, "task get q paid", on(node)))
	await(t, func() bool {
		pruned, err := in.Prune(ctx, time.Millisecond)
		return err == nil && pruned == 1
	})
}

func TestOutboxStatusAndRetry(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, url string, db *sql.DB) {
		variable := "DELAYD_OUTBOX=" + url
		_, err := db.Exec(testenv.Bind(url, `INSERT INTO delayd_outbox (op, queue, task_id, delay_ms) VALUES
			('schedule', 'q', 'a', 3600000), ('schedule', 'q', 'paid', 0), ('cancel', 'q', 'paid', NULL), ('schedule', 'other', ?, 0)`), "\x1b[2J")
		require.NoError(t, err)
		assert.Regexp(t, `: 4 waiting, 0 refused\n\nQUEUE.*\nother +1 +\w+s +0\nq +3 `, delayd(t, "outbox status", variable))

		node := testenv.Delayd(t, "--outbox", url)
		await(t, func() bool { return strings.Contains(delayd(t, "outbox status", variable), ": 0 waiting, 4 refused") })
		assert.Regexp(t, `\n1 +schedule +q +a +queue: .*\nand 3 more`, delayd(t, "outbox status --rows 1", variable))
		assert.Regexp(t, `: 0 waiting, 1 refused(?s:.*) other +"\\x1b\[2J" `, delayd(t, "outbox status --queue other", variable))

		delayd(t, "queue put q --url "+unused, on(node))
		assert.Contains(t, delayd(t, "outbox retry --queue q", variable), ": 3 to be tried again")
		await(t, func() bool {
			return strings.Contains(delayd(t, "outbox status --json", variable), `"queues":[{"queue":"other","waiting":0,"oldest_waiting_ms":0,"refused":1}]`)
		})
		assert.True(t, hasTask(node, "q", "a"))
		assert.Regexp(t, `state +CANCELLED(?s:.*)attempts +0`, delayd(t, "task get q paid", on(node)))
		assert.Contains(t, delayd(t, "outbox retry", variable), ": 1 to be tried again")
	}
	testenv.EachApplication(t, func(t *testing.T, url string) {
		check(t, url, testenv.OpenApplication(t, url, testenv.Either(url, outbox.MySQLSchema, outbox.PostgresSchema), outbox.SQLiteSchema))
	})
	t.Run("mysql57", func(t *testing.T) {
		url := testenv.MySQL57(t)
		testenv.NewShell(t, url).SQL(outbox.MySQL57Schema)
		check(t, url, testenv.OpenApplication(t, url, "DO 1", ""))
	})
}
