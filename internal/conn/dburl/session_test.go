package dburl

import (
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestEveryPoolLeavesADemotedServer(t *testing.T) {
	t.Parallel()
	servers := []*testenv.Server{testenv.StartMariaDB(t, "--server-id=1"), testenv.StartMariaDB(t, "--server-id=2")}
	promote := func(primary int) {
		testenv.OpenApplication(t, servers[1-primary].URL, "SET GLOBAL read_only = ON", "")
		testenv.OpenApplication(t, servers[primary].URL, "SET GLOBAL read_only = OFF", "")
	}
	for _, server := range servers {
		testenv.OpenApplication(t, server.URL, "GRANT SELECT ON delayd.* TO app IDENTIFIED BY 'secret'", "")
	}
	database, err := Parse("mysql://app:secret@" + servers[0].Addr + "," + servers[1].Addr + "/delayd")
	require.NoError(t, err)
	pool := func() *sql.DB {
		db := database.Open(1)
		t.Cleanup(func() { db.Close() })
		return db
	}
	serverOf := func(db *sql.DB) (id int) {
		assert.NoError(t, db.QueryRowContext(t.Context(), "SELECT @@server_id").Scan(&id))
		return id
	}
	reader := pool()
	require.Equal(t, 1, serverOf(reader))

	promote(1)
	require.Equal(t, 2, serverOf(pool()))
	require.Equal(t, 2, serverOf(reader), "at once, when another pool has moved")

	promote(0)
	require.Eventually(t, func() bool { return serverOf(reader) == 1 }, 5*time.Second, 50*time.Millisecond, "and by itself, though it only reads")
}

func TestInnoDBReadOnlyCountsAsReadOnly(t *testing.T) {
	t.Parallel()
	_, err := queryOne(t, testenv.StartMariaDB(t, "--innodb-read-only").URL, "SELECT 1")
	assert.ErrorIs(t, err, ErrReadOnly)
}
