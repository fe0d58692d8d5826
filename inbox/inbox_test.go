package inbox_test

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/testenv"
)

const (
	oldSecret   = "whsec_b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQt"
	newSecret   = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct"
	otherSecret = "whsec_b3RoZXItb3RoZXItb3RoZXItb3RoZXIt"
)

type receiver struct {
	*inbox.Inbox
	db  *sql.DB
	url string
}

func newReceiver(t *testing.T, url string) receiver {
	db := testenv.OpenApplication(t, url, testenv.Either(url, inbox.MySQLSchema, inbox.PostgresSchema), inbox.SQLiteSchema)
	_, err := db.Exec(`CREATE TABLE effects (payload TEXT)`)
	require.NoError(t, err)
	in, err := inbox.New(db, inbox.Config{Secrets: []string{oldSecret, newSecret + "\n"}, Postgres: testenv.IsPostgres(url)})
	require.NoError(t, err)
	return receiver{in, db, url}
}

func (r receiver) count(t *testing.T, table string) (n int) {
	require.NoError(t, r.db.QueryRow(`SELECT COUNT(*) FROM `+table).Scan(&n))
	return n
}

// effectThen writes one effect, and then returns verdict. Its statement has no placeholder, and so suits every database.
func effectThen(verdict error) inbox.Handler {
	return func(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
		if _, err := tx.ExecContext(ctx, `INSERT INTO effects VALUES ('`+hex.EncodeToString(m.Payload)+`')`); err != nil {
			return err
		}
		return verdict
	}
}

func signed(secret, key string, at time.Time, body string) *http.Request {
	signer, _ := webhooks.NewWebhook(secret)
	signature, _ := signer.Sign(key, at, []byte(body))
	request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	request.Header.Set("Webhook-Id", key)
	request.Header.Set("Webhook-Timestamp", strconv.FormatInt(at.Unix(), 10))
	request.Header.Set("Webhook-Signature", signature)
	return request
}

func serve(handler http.Handler, request *http.Request) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, request)
	return reply
}

func (r receiver) post(key string, handle inbox.Handler) *httptest.ResponseRecorder {
	return serve(r.Handler(handle), signed(newSecret, key, time.Now(), "{}"))
}

func TestKeysTakeEffectOnceAndCompareAsBytes(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		r := newReceiver(t, url)
		keys := []string{"key", "KEY", "key ", "007", "7"}
		for range 2 {
			for _, key := range keys {
				assert.Equal(t, http.StatusNoContent, r.post(key, effectThen(nil)).Code)
			}
		}
		assert.Equal(t, len(keys), r.count(t, "effects"))

		other, err := inbox.New(r.db, inbox.Config{Unsigned: true, Consumer: "audit", Postgres: testenv.IsPostgres(url)})
		require.NoError(t, err)
		receiver{other, r.db, url}.post("key", effectThen(nil))
		assert.Equal(t, len(keys)+1, r.count(t, "effects"), "another consumer has keys of its own")
	})
}

func TestConcurrentDuplicatesWaitForTheFirst(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		r := newReceiver(t, url)
		const duplicates = 6
		for round, verdict := range []error{nil, errors.New("rolled back")} {
			key, began := fmt.Sprint("key", round), make(chan struct{})
			var callbacks sync.WaitGroup
			var runs atomic.Int32
			for range duplicates {
				callbacks.Go(func() {
					<-began
					reply := r.post(key, func(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
						runs.Add(1)
						return effectThen(nil)(ctx, tx, m)
					})
					assert.Equal(t, http.StatusNoContent, reply.Code, reply.Body.String())
				})
			}
			r.post(key, func(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
				close(began)
				assert.Eventually(t, func() bool { return r.waiting() >= duplicates }, time.Minute, 5*time.Millisecond)
				return effectThen(verdict)(ctx, tx, m)
			})
			callbacks.Wait()
			assert.EqualValues(t, round, runs.Load(), "a duplicate runs only if the first rolled back")
			assert.Equal(t, round+1, r.count(t, "effects"))
		}
	})
}

// waiting counts the callbacks that are held up behind the first.
func (r receiver) waiting() (n int) {
	if strings.HasPrefix(r.url, "sqlite:") {
		return r.db.Stats().InUse - 1
	}
	_ = r.db.QueryRow(testenv.Either(r.url,
		`SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT INTO delayd_inbox%'`,
		`SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)).Scan(&n)
	return n
}

func TestAVerdictRecordsNothing(t *testing.T) {
	r := newReceiver(t, testenv.SQLite(t))
	for _, c := range []struct {
		verdict       error
		status        int
		snooze, retry string
	}{
		{errors.New("broken"), 500, "", ""},
		{inbox.Snooze(90*time.Second + 1), 425, "90001ms", ""},
		{inbox.SnoozeUntil(time.Time{}), 425, "0ms", ""},
		{fmt.Errorf("moved: %w", inbox.SnoozeUntil(time.Date(2100, 1, 2, 11, 0, 0, 0, time.FixedZone("", 8*3600)))), 425, "2100-01-02T03:00:00Z", ""},
		{inbox.Never(errors.New("no such order")), 422, "", "never"},
		{inbox.Message{Payload: []byte("{")}.Decode(new(any)), 422, "", "never"},
	} {
		reply := r.post("key", effectThen(c.verdict))
		assert.Equal(t, c.status, reply.Code, c.verdict)
		assert.Equal(t, c.snooze, reply.Header().Get("Delayd-Snooze"))
		assert.Equal(t, c.retry, reply.Header().Get("Delayd-Retry"))
	}
	assert.Panics(t, func() { r.post("key", func(context.Context, *sql.Tx, inbox.Message) error { panic("bug") }) })
	assert.Zero(t, r.count(t, "effects")+r.count(t, "delayd_inbox")+r.db.Stats().InUse)

	assert.Equal(t, http.StatusNoContent, r.post("key", effectThen(nil)).Code)
	assert.Equal(t, 1, r.count(t, "effects"))
}

func TestOnlyVerifiedCallbacksAreHandled(t *testing.T) {
	r, now := newReceiver(t, testenv.SQLite(t)), time.Now()
	altered, unsigned := signed(newSecret, "a", now, "{}"), signed(newSecret, "b", now, "{}")
	altered.Body = signed(newSecret, "a", now, "[]").Body
	unsigned.Header.Del("Webhook-Signature")
	for name, request := range map[string]*http.Request{
		"another secret": signed(otherSecret, "c", now, "{}"),
		"an hour old":    signed(newSecret, "d", now.Add(-time.Hour), "{}"),
		"no key":         signed(newSecret, "", now, "{}"),
		"a long key":     signed(newSecret, strings.Repeat("k", 129), now, "{}"),
		"altered":        altered,
		"unsigned":       unsigned,
	} {
		reply := serve(r.Handler(effectThen(nil)), request)
		assert.Equal(t, http.StatusUnauthorized, reply.Code, name)
		assert.Empty(t, reply.Header().Get("Delayd-Retry"), "a wrong secret must not kill the task")
	}
	assert.Equal(t, http.StatusBadRequest, serve(r.Handler(effectThen(nil)), signed(newSecret, "e", now, strings.Repeat(" ", 256<<10+1))).Code)
	assert.Zero(t, r.count(t, "effects"))

	assert.Equal(t, http.StatusNoContent, serve(r.Handler(effectThen(nil)), signed(oldSecret, "f", now, strings.Repeat(" ", 256<<10))).Code)

	headers := map[string]any{"x-death": []any{}}
	for name, values := range signed(newSecret, "g", now.Add(-time.Hour), "{}").Header {
		headers[strings.ToLower(name)] = values[0]
	}
	require.ErrorIs(t, r.ReceiveAMQP(t.Context(), headers, []byte("[]"), effectThen(nil)), inbox.ErrUnverified)
	require.NoError(t, r.ReceiveAMQP(t.Context(), headers, []byte("{}"), effectThen(nil)), "a message may wait in the broker")
	assert.Equal(t, 2, r.count(t, "effects"))
}

func TestMistakesInTheSetUpAreNamed(t *testing.T) {
	for want, config := range map[string]inbox.Config{
		"set either Secrets": {},
		"or Unsigned":        {Secrets: []string{newSecret}, Unsigned: true},
		"Secrets[0]":         {Secrets: []string{""}},
		"Secrets[1]":         {Secrets: []string{newSecret, "not base64!"}},
		"Consumer":           {Unsigned: true, Consumer: strings.Repeat("c", 129)},
	} {
		_, err := inbox.New(nil, config)
		assert.ErrorContains(t, err, want)
	}
	testenv.EachApplication(t, func(t *testing.T, url string) {
		r := newReceiver(t, url)
		_, err := r.db.Exec(`DROP TABLE delayd_inbox`)
		require.NoError(t, err)
		reply := r.post("key", effectThen(nil))
		assert.Equal(t, http.StatusInternalServerError, reply.Code)
		assert.Contains(t, reply.Body.String(), "delayd inbox schema")
	})
	untold, err := inbox.New(newReceiver(t, testenv.Postgres(t)).db, inbox.Config{Unsigned: true})
	require.NoError(t, err)
	assert.Contains(t, receiver{Inbox: untold}.post("key", effectThen(nil)).Body.String(), "set Config.Postgres")
}

func TestPruneForgetsOnlyItsOwnOldKeys(t *testing.T) {
	testenv.EachApplication(t, func(t *testing.T, url string) {
		r := newReceiver(t, url)
		rows := []string{`('audit', 'old', 1)`}
		for i := range 2500 {
			rows = append(rows, fmt.Sprintf(`('', 'old%d', %d)`, i, i))
		}
		_, err := r.db.Exec(`INSERT INTO delayd_inbox VALUES ` + strings.Join(rows, ","))
		require.NoError(t, err)
		r.post("new", effectThen(nil))

		_, err = r.Prune(t.Context(), 0)
		require.ErrorContains(t, err, "every key")
		pruned, err := r.Prune(t.Context(), time.Hour)
		require.NoError(t, err)
		assert.EqualValues(t, 2500, pruned)
		assert.Equal(t, 2, r.count(t, "delayd_inbox"))
	})
}
