package testenv

import (
	"strings"
	"testing"

	"github.com/delayd/delayd/internal/conn/pgsql"
	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// Postgres returns the URL of a new, empty database on the shared PostgreSQL.
func Postgres(t testing.TB) string { t.Helper(); return database(t, throwaway.Postgres) }

// StartPostgres starts a private PostgreSQL, with more arguments for postgres.
func StartPostgres(t testing.TB, args ...string) *Server {
	t.Helper()
	return private(t, throwaway.Postgres, args)
}

// EachApplication runs test as a subtest on an empty database of each kind that may hold an outbox and an inbox.
func EachApplication(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	EachServer(t, test)
}

// EachServer is EachApplication without SQLite.
func EachServer(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("mysql", func(t *testing.T) { test(t, MySQL(t)) })
	t.Run("mariadb", func(t *testing.T) { test(t, MariaDB(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// IsPostgres reports whether a URL from this package is PostgreSQL's.
func IsPostgres(url string) bool { return strings.HasPrefix(url, "postgres:") }

// Either returns whichever of two values suits the database at url.
func Either[T any](url string, usual, onPostgres T) T {
	if IsPostgres(url) {
		return onPostgres
	}
	return usual
}

// Bind gives a statement the placeholders of the database at url.
func Bind(url, statement string) string { return Either(url, statement, pgsql.Number(statement)) }
