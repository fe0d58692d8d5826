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

func TestAServersDefaultsChangeNoBytesAndStopNoStatement(t *testing.T) {
	t.Parallel()
	server := testenv.StartMariaDB(t, "--init-connect=SET NAMES gbk, sql_safe_updates = 1")
	admin := openPool(t, server.URL)
	// init_connect passes over an administrator.
	for _, statement := range []string{"CREATE USER app@'127.0.0.1' IDENTIFIED BY 'secret'", "GRANT ALL ON delayd.* TO app@'127.0.0.1'", "CREATE TABLE notes (body BLOB)"} {
		_, err := admin.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	db := openPool(t, "mysql://app:secret@"+server.Addr+"/delayd")
	const payload = `{"a":"中"}`
	_, err := db.ExecContext(t.Context(), "INSERT INTO notes VALUES (?)", []byte(payload))
	require.NoError(t, err)
	var stored string
	require.NoError(t, db.QueryRowContext(t.Context(), "SELECT body FROM notes").Scan(&stored))
	assert.Equal(t, payload, stored)
	_, err = db.ExecContext(t.Context(), "DELETE FROM notes")
	assert.NoError(t, err)
}

func TestOnlyAReadOnlyServersError1290CostsTheConnection(t *testing.T) {
	db := openPool(t, testenv.MySQL(t))
	connection := func() (id int) {
		require.NoError(t, db.QueryRowContext(t.Context(), "SELECT CONNECTION_ID()").Scan(&id))
		return id
	}
	refuse := func(option string) error {
		_, err := db.ExecContext(t.Context(), "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1290, MESSAGE_TEXT = ?",
			"The MySQL server is running with the "+option+" option so it cannot execute this statement")
		return err
	}
	first := connection()
	require.ErrorContains(t, refuse("LOCK_WRITE_GROWTH"), "LOCK_WRITE_GROWTH")
	assert.Equal(t, first, connection())
	require.Error(t, refuse("--super-read-only"))
	assert.NotEqual(t, first, connection())
}

func openPool(t *testing.T, text string) *sql.DB {
	database, err := Parse(text)
	require.NoError(t, err)
	db := database.Open(1)
	t.Cleanup(func() { db.Close() })
	return db
}
