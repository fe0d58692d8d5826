package proxy_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/test/drill/proxy"
)

func TestALostCommitHasHappened(t *testing.T) {
	u, err := url.Parse(testenv.MySQL(t))
	require.NoError(t, err)
	p, err := proxy.Start(u.Host)
	require.NoError(t, err)
	defer p.Close()
	u.Host = p.Addr
	db := testenv.OpenApplication(t, u.String(), "CREATE TABLE t (n INT)", "")

	p.Set(proxy.LoseCommits)
	tx, err := db.Begin()
	require.NoError(t, err)
	_, err = tx.Exec("INSERT INTO t VALUES (7)")
	require.NoError(t, err)
	require.Error(t, tx.Commit())
	require.Equal(t, 1, p.Set(proxy.Pass))

	var n int
	require.NoError(t, db.QueryRow("SELECT n FROM t").Scan(&n))
	require.Equal(t, 7, n)

	p.Set(proxy.Cut)
	require.Error(t, db.Ping())
	require.Positive(t, p.Set(proxy.Pass))
}

func TestARedirectMovesOpenConnectionsAndKeepsTheDelay(t *testing.T) {
	serve := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	p, err := proxy.Start(serve(http.StatusOK))
	require.NoError(t, err)
	defer p.Close()
	const delay = 50 * time.Millisecond
	p.SetDelay(delay)
	status := func() int {
		sent := time.Now()
		reply, err := http.Get("http://" + p.Addr) // which keeps its connection
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		require.GreaterOrEqual(t, time.Since(sent), delay)
		return reply.StatusCode
	}
	require.Equal(t, http.StatusOK, status())
	p.Redirect(serve(http.StatusAccepted))
	require.Equal(t, http.StatusAccepted, status())
}
