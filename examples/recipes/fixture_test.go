package recipes

import (
	"context"
	"database/sql"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"
	_ "time/tzdata" // for a machine that has no time zones

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // the "sqlite" driver

	"github.com/delayd/delayd/delaydtest"
	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/outbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	day    = 24 * time.Hour
	secret = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct"
)

// fixture is a shop on SQLite, with a node of its own.
type fixture struct {
	Shop
	t     *testing.T
	db    *sql.DB
	node  *delaydtest.Node
	inbox *inbox.Inbox
}

func open(t *testing.T) *fixture {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_txlock=immediate")
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	f := &fixture{t: t, db: db}
	f.exec(outbox.SQLiteSchema + inbox.SQLiteSchema + Tables)
	f.inbox, err = inbox.New(db, inbox.Config{Secrets: []string{secret}})
	require.NoError(t, err)
	f.node = delaydtest.Start(t, delaydtest.Outbox("sqlite:"+path))
	f.Now = f.node.Now
	return f
}

func (f *fixture) handle(queue string, handler inbox.Handler) {
	f.serve(queue, f.inbox.Handler(handler))
}

func (f *fixture) serve(queue string, handler http.Handler) {
	server := httptest.NewServer(handler)
	f.t.Cleanup(server.Close)
	f.node.PutQueue(&delaydv1.Queue{Name: queue, Http: &delaydv1.HttpTarget{Url: server.URL}, SigningSecrets: []string{secret}})
}

func (f *fixture) exec(statement string, args ...any) {
	_, err := f.db.Exec(statement, args...)
	require.NoError(f.t, err)
}

type step func(ctx context.Context, tx *sql.Tx, id string) error

// do commits one step.
func (f *fixture) do(step step, id string) {
	tx, err := f.db.Begin()
	require.NoError(f.t, err)
	defer tx.Rollback()
	require.NoError(f.t, step(f.t.Context(), tx, id))
	require.NoError(f.t, tx.Commit())
}

// doUnheard commits a step whose outbox rows never reach delayd, as when they lose the race with the timer.
func (f *fixture) doUnheard(step step, id string) {
	f.node.Advance(0)
	f.do(func(ctx context.Context, tx *sql.Tx, id string) error {
		require.NoError(f.t, step(ctx, tx, id))
		_, err := tx.Exec(`DELETE FROM delayd_outbox`)
		return err
	}, id)
}

// after moves the clock on, and requires exactly these messages on the way.
func (f *fixture) after(by time.Duration, want ...string) {
	f.t.Helper()
	f.node.Advance(by)
	rows, err := f.db.Query(`SELECT text FROM messages ORDER BY rowid`)
	require.NoError(f.t, err)
	defer rows.Close()
	var sent []string
	for rows.Next() {
		sent = append(sent, "")
		require.NoError(f.t, rows.Scan(&sent[len(sent)-1]))
	}
	require.NoError(f.t, rows.Err())
	require.Equal(f.t, want, sent)
	f.exec(`DELETE FROM messages`)
}

func (f *fixture) task(queue, id string) *delaydv1.Task {
	task, err := f.node.Client().Get(f.t.Context(), queue, id)
	require.NoError(f.t, err)
	return task
}
