package outbox_test

import (
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/propagation"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

func begin(t *testing.T, url string) *sql.Tx {
	tx, err := testenv.OpenApplication(t, url, testenv.Either(url, outbox.MySQLSchema, outbox.PostgresSchema), outbox.SQLiteSchema).Begin()
	require.NoError(t, err)
	t.Cleanup(func() { tx.Rollback() })
	return tx
}

func TestEachCallWritesOneRow(t *testing.T) {
	const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	testenv.EachApplication(t, func(t *testing.T, url string) {
		tx, at := begin(t, url), time.UnixMilli(1800000000000).Add(time.Microsecond)
		ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": traceparent})
		marked := testenv.Either[outbox.Tx](url, tx, outbox.Postgres(tx))
		require.NoError(t, outbox.Schedule(ctx, marked, "q", "a", 30*time.Minute, []byte("\xff'"), outbox.ContentType("image/png")))
		require.NoError(t, outbox.ScheduleAt(t.Context(), marked, "q", "007", at, nil))
		require.NoError(t, outbox.Reschedule(ctx, marked, "q", "a", time.Nanosecond))
		require.NoError(t, outbox.RescheduleAt(ctx, marked, "q", "a", at))
		require.NoError(t, outbox.Cancel(ctx, marked, "q", "a"))

		rows, err := tx.Query(`SELECT CONCAT_WS(' ', op, queue, task_id, COALESCE(delay_ms, -1), COALESCE(due_at_ms, -1), ` +
			testenv.Either(url, `NULLIF(HEX(payload), '')`, `UPPER(SUBSTR(payload, 3))`) + `, content_type, traceparent) FROM delayd_outbox ORDER BY lane, id`)
		require.NoError(t, err)
		var got []string
		for rows.Next() {
			got = append(got, "")
			require.NoError(t, rows.Scan(&got[len(got)-1]))
		}
		require.NoError(t, rows.Err())
		assert.Equal(t, []string{
			"cancel q a -1 -1",
			"schedule q a 1800000 -1 FF27 image/png " + traceparent,
			"schedule q 007 -1 1800000000001",
			"reschedule q a 1 -1",
			"reschedule q a -1 1800000000001",
		}, got)
	})
}

func TestBadArgumentsFailBeforeTheCommit(t *testing.T) {
	ctx, tx := t.Context(), begin(t, testenv.SQLite(t))
	for want, err := range map[string]error{
		"queue: is required": outbox.Cancel(ctx, tx, "", "a"),
		"id: ":               outbox.Cancel(ctx, tx, "q", "order 1"),
		"delay: is negative": outbox.Reschedule(ctx, tx, "q", "a", -time.Second),
		"before 2000":        outbox.ScheduleAt(ctx, tx, "q", "a", time.Time{}, nil),
		"256 KiB":            outbox.Schedule(ctx, tx, "q", "a", 0, make([]byte, 256<<10+1)),
		"content_type":       outbox.Schedule(ctx, tx, "q", "a", 0, nil, outbox.ContentType("json")),
	} {
		assert.ErrorContains(t, err, want)
	}
	var written int
	require.NoError(t, tx.QueryRow(`SELECT COUNT(*) FROM delayd_outbox`).Scan(&written))
	assert.Zero(t, written)

	assert.ErrorContains(t, outbox.Cancel(ctx, begin(t, testenv.Postgres(t)), "q", "a"), "pass outbox.Postgres(tx)")
	assert.NotImplements(t, (*outbox.Tx)(nil), new(sql.DB))
	assert.NotImplements(t, (*outbox.Tx)(nil), new(sql.Conn))
}

func TestARowIsStampedInUTCWhateverTheSession(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		tx := begin(t, url)
		if !strings.HasPrefix(url, "sqlite:") {
			_, err := tx.Exec(testenv.Either(url, `SET time_zone = '+08:00', sql_mode = 'ANSI'`, `SET TIME ZONE 8; SELECT pg_sleep(0.01)`))
			require.NoError(t, err)
		}
		before := time.Now()
		_, err := tx.Exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms) SELECT 'schedule', 'q', id, 0 FROM (SELECT 1 AS id UNION SELECT 2) AS orders`)
		require.NoError(t, err)
		var first, last int64
		require.NoError(t, tx.QueryRow(`SELECT MIN(created_at_ms), MAX(created_at_ms) FROM delayd_outbox`).Scan(&first, &last))
		assert.WithinRange(t, time.UnixMilli(first), before.Truncate(time.Microsecond), time.UnixMilli(last))
		assert.LessOrEqual(t, last, time.Now().UnixMilli()+1)
	})
}
