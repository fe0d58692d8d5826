package proxy_test

import (
	"net/url"
	"testing"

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
