package relay

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

func TestRowsAsPeopleWriteThem(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		const traceID, payload = "0af7651916cd43dd8448eb211c80319c", `{"order_id": 9007199254740993123, "note": "订单 🙂"}`
		f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, payload, content_type, traceparent) VALUES
			(' Schedule ', 'q', 9007199254740993123, '1800000', '` + payload + `', '', '00-` + traceID + `-b7ad6b7169203331-01')`)
		f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, payload) VALUES ('schedule', 'q', '007', 0.6, ` +
			testenv.Either(url, "JSON_OBJECT", "json_build_object") + `('id', 7))`)
		f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms) VALUES ('schedule', 'q', 'far', ?)`, task.MaxDelay.Milliseconds())
		f.exec(`INSERT INTO delayd_outbox (op, queue, task_id) VALUES ('CANCEL', 'q', 'paid')`)
		// As if the relay had been down for ten minutes.
		f.exec(`UPDATE delayd_outbox SET created_at_ms = created_at_ms - 600000 WHERE task_id <> 'far'`)
		var created task.Millis
		require.NoError(t, f.app.QueryRow(`SELECT MIN(created_at_ms) FROM delayd_outbox`).Scan(&created))
		f.drain(f.relay())

		assert.Empty(t, f.left())
		stored := f.task("9007199254740993123")
		assert.Equal(t, created+1800000, stored.DueAt, "the delay counts from the insert")
		assert.Equal(t, payload, string(stored.Payload))
		assert.Equal(t, task.DefaultContentType, stored.ContentType)
		assert.Contains(t, stored.Traceparent, traceID)
		assert.JSONEq(t, `{"id": 7}`, string(f.task("007").Payload))
		assert.True(t, f.task("paid").IsMarker())
	})
}

func TestARefusedRowStaysWithItsReasonAndBlocksNothing(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		f.url += "?queue_prefix=q"
		f.putQueue("theirs")
		f.write(opSchedule, "conflict", 1)
		if strings.HasPrefix(url, "mysql:") {
			f.app.SetMaxOpenConns(1)
			f.exec(`SET sql_mode = ''`)
		}
		type values struct{ op, queue, id, delay, dueAt, payload any }
		bad := map[string]values{
			"op: ":                    {"delete", "q", "op", 0, nil, nil},
			"no queue":                {"schedule", "q2", "queue", 0, nil, nil},
			`start with "q"`:          {"cancel", "theirs", "prefix", nil, nil, nil},
			"task_id: ":               {"schedule", "q", "order 1", 0, nil, nil},
			"bytes long":              {"schedule", "q", strings.Repeat("a", testenv.Either(url, 300, 255)), 0, nil, nil},
			"exactly one":             {"schedule", "q", "neither", nil, nil, nil},
			"leave the other NULL":    {"schedule", "q", "both", 0, 0, nil},
			`"-1" is not`:             {"schedule", "q", "negative", -1, nil, nil},
			"0 to 10 years":           {"schedule", "q", "huge", int64(1 << 62), nil, nil},
			`"0" is not a time`:       {"schedule", "q", "zero", nil, 0, nil},
			"(not seconds)":           {"schedule", "q", "seconds", nil, time.Now().Unix(), nil},
			"payload: is 262145 byte": {"schedule", "q", "large", 0, nil, bytes.Repeat([]byte("1"), task.MaxPayload+1)},
			"another payload":         {"schedule", "q", "conflict", 0, nil, "{}"},
			"has no task":             {"reschedule", "q", "unknown", 0, nil, nil},
		}
		if strings.HasPrefix(url, "sqlite:") {
			bad[`"30m" is not`] = values{"schedule", "q", "text", "30m", nil, nil}
		}
		for _, v := range bad {
			f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, due_at_ms, payload) VALUES (?, ?, ?, ?, ?, ?)`,
				v.op, v.queue, v.id, v.delay, v.dueAt, v.payload)
		}
		f.write(opSchedule, "good", 1)

		r, reported := f.relay(), 0
		r.OnRefused = func(outbox string, refused int, example string) {
			reported += refused
			assert.Equal(t, r.Outbox.name, outbox)
			assert.Regexp(t, `^row \d+: \w+: `, example)
		}
		f.drain(r)
		left := f.left()
		assert.Len(t, left, len(bad))
		for want, v := range bad {
			id := v.id.(string)
			assert.Contains(t, left[id]+left[id[:min(len(id), 255)]], want)
		}
		assert.Equal(t, task.Scheduled, f.task("good").State)
		assert.Equal(t, len(bad), reported)
		assert.EqualValues(t, len(bad), testutil.ToFloat64(f.metrics.OutboxRows.WithLabelValues(r.Outbox.name, "refused")))
		assert.EqualValues(t, 2, testutil.ToFloat64(f.metrics.OutboxRows.WithLabelValues(r.Outbox.name, "applied")))

		f.putQueue("q2")
		f.exec(`UPDATE delayd_outbox SET error = NULL WHERE task_id = 'queue'`)
		f.exec(`UPDATE delayd_outbox SET error = '', delay_ms = 1 WHERE task_id = 'negative'`)
		f.drain(r)
		assert.Len(t, f.left(), len(bad)-2, "clearing the error tries a row again")
	})
}

func TestRefusedRowsAreNeverReadAgain(t *testing.T) {
	testenv.EachServer(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, error)
			WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) SELECT 'cancel', 'q', 'a', 'refused' FROM n AS a, n AS b`,
			testenv.Either(url, 70, 200)) // PostgreSQL rightly scans a small table
		f.write(opSchedule, "good", 1)
		r := f.relay()
		rowsRead := func() (sum int) {
			if testenv.IsPostgres(url) {
				_, err := r.Outbox.db.Exec(`SELECT pg_stat_force_next_flush()`)
				require.NoError(t, err)
				require.NoError(t, r.Outbox.db.QueryRow(`SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables`).Scan(&sum))
				return sum
			}
			for _, counter := range []string{"Handler_read_next", "Handler_read_rnd_next"} {
				var n int
				require.NoError(t, r.Outbox.db.QueryRow(`SHOW SESSION STATUS LIKE '`+counter+`'`).Scan(&counter, &n))
				sum += n
			}
			return sum
		}
		before := rowsRead()
		f.drain(r)
		assert.Less(t, rowsRead()-before, 100)
		assert.NotContains(t, f.left(), "good")
	})
}

func TestABatchIsBoundedByBytes(t *testing.T) {
	testenv.EachServer(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		payload := bytes.Repeat([]byte{0}, task.MaxPayload)
		for i := range 20 {
			f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, payload) VALUES ('schedule', 'q', ?, 0, `+testenv.Either(url, "?)", "CAST(? AS BYTEA))"),
				fmt.Sprint(i), payload)
		}
		r := f.relay()
		_, more, err := r.pass(t.Context())
		require.NoError(t, err)
		assert.True(t, more)
		assert.Len(t, f.left(), 20-batchBytes/task.MaxPayload)
		f.drain(r)
		assert.Equal(t, payload, f.task("19").Payload)
	})
}

func TestRowsWaitOutAStoreThatIsDown(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	f.write(opSchedule, "a", 1)
	f.exec(`UPDATE delayd_outbox SET created_at_ms = created_at_ms - 60000`)
	r := f.relay()
	require.NoError(t, f.store.Close())
	stop := f.run(r)
	require.Eventually(t, func() bool {
		return testutil.ToFloat64(f.metrics.OutboxLag.WithLabelValues(r.Outbox.name)) >= 59
	}, time.Minute, 5*time.Millisecond)
	stop()
	assert.Equal(t, map[string]string{"a": ""}, f.left())
}

func TestADelayIsCorrectedForAnOutboxWhoseClockIsWrong(t *testing.T) {
	for _, wrongBy := range []time.Duration{-10 * time.Minute, 10 * time.Minute} {
		f := newFixture(t, testenv.MySQL(t))
		r := f.relay()
		// The relay's one connection gets a clock of its own, and writes a row by it.
		before := f.store.Now()
		for _, statement := range []string{
			fmt.Sprint(`SET timestamp = `, time.Now().Add(wrongBy).Unix()),
			`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms) VALUES ('schedule', 'q', 'a', 3600000)`,
		} {
			_, err := r.Outbox.db.Exec(statement)
			require.NoError(t, err)
		}
		f.drain(r)
		assert.WithinRange(t, f.task("a").DueAt.Time(), (before + hourMS).Time(), (f.store.Now() + hourMS).Time())
	}
}

func TestAFailureNamesTheMend(t *testing.T) {
	missing, empty := testenv.SQLite(t), testenv.SQLite(t)
	require.NoError(t, os.WriteFile(strings.TrimPrefix(empty, "sqlite:"), nil, 0o600))
	mends := map[string]string{
		testenv.MySQL(t):    "create the table that `delayd outbox schema` prints",
		testenv.Postgres(t): "create the table that `delayd outbox schema --dialect postgres` prints",
		empty:               "`delayd outbox schema --dialect sqlite`",
		missing:             "no such file",
	}
	for _, url := range []string{testenv.MySQL(t), testenv.Postgres(t)} {
		f, reader := newFixture(t, url), "r"+url[len(url)-20:]
		f.exec(`CREATE USER ` + reader + testenv.Either(url, ` IDENTIFIED BY`, ` PASSWORD`) + ` 'hunter2'`)
		f.exec(`GRANT SELECT ON delayd_outbox TO ` + reader)
		_, location, _ := strings.Cut(url, "@")
		login := testenv.Either(url, "mysql://", "postgres://") + reader
		mends[login+":hunter3@"+location] = "user and password"
		mends[login+":hunter2@"+location] = "grant SELECT, UPDATE and DELETE"
		mends[url+"?queue_prefix="] = "queue_prefix: is required"
		mends[url+"?queue-prefix=q"] = "the URL's address"
	}

	for url, want := range mends {
		o, err := Open(url)
		if err == nil {
			defer o.Close()
			_, _, err = o.read(t.Context(), 1)
		}
		if err == nil {
			err = o.checkRights(t.Context())
		}
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter")
	}
	assert.NoFileExists(t, strings.TrimPrefix(missing, "sqlite:"))
}

func TestThePrefixOptionIsTakenFromAnyPlace(t *testing.T) {
	for url, want := range map[string][2]string{
		"sqlite:a.db?queue_prefix=shop.":                  {"sqlite:a.db", "shop."},
		"mysql://u@h/db?queue_prefix=a&tls=true":          {"mysql://u@h/db?tls=true", "a"},
		"mysql://u@h/db?x=1&queue_prefix=a&y=2":           {"mysql://u@h/db?x=1&y=2", "a"},
		"mysql://h/db?queue_prefix=a&user=u&password=p@x": {"mysql://h/db?user=u&password=p@x", "a"},
		"mysql://u:p?queue_prefix=a@h/db":                 {"mysql://u:p?queue_prefix=a@h/db", ""},
		"u:p@tcp(h:3306)/db?tls=true&queue_prefix=a-":     {"u:p@tcp(h:3306)/db?tls=true", "a-"},
	} {
		rest, prefix, err := cutPrefixOption(url)
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{rest, prefix})
	}
}
