package testenv

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // the "sqlite" driver

	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// OpenApplication opens a URL from this package as an application would, with
// the server's own defaults, and runs whichever of the two schemas suits it.
func OpenApplication(t testing.TB, url, serverSchema, sqliteSchema string) *sql.DB {
	t.Helper()
	open, schema := throwaway.OpenSQL, serverSchema
	if strings.HasPrefix(url, "sqlite:") {
		schema, open = sqliteSchema, func(url string) (*sql.DB, error) {
			return sql.Open("sqlite", strings.TrimPrefix(url, "sqlite:")+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)")
		}
	}
	db, err := open(url)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Exec(schema)
	require.NoError(t, err)
	return db
}
