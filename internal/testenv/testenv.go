// Package testenv gives tests real servers and real delayd processes.
//
// A shared server is the one at DELAYD_TEST_<KIND>_URL, which `make test` sets,
// or else starts on first use and ends with the test binary. A test that
// crashes or reconfigures a server starts a private one.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// Server is a private server, which its test may kill and start again.
type Server = throwaway.Server

// MySQL returns the URL of a new, empty database on the shared MySQL.
func MySQL(t testing.TB) string { t.Helper(); return database(t, throwaway.MySQL) }

// MySQL57 returns the URL of a new, empty database on the shared MySQL 5.7.
func MySQL57(t testing.TB) string { t.Helper(); return database(t, throwaway.MySQL57) }

// MariaDB returns the URL of a new, empty database on the shared MariaDB.
func MariaDB(t testing.TB) string { t.Helper(); return database(t, throwaway.MariaDB) }

// SQLite returns the URL of a new, empty SQLite database.
func SQLite(t testing.TB) string { return "sqlite:" + filepath.Join(t.TempDir(), "delayd.db") }

// Redis returns the URL of the shared Redis. Use keys that no other test does.
func Redis(t testing.TB) string { t.Helper(); return shared(t, throwaway.Redis) }

// RabbitMQ returns the URL of the shared RabbitMQ. Use names that no other test does.
func RabbitMQ(t testing.TB) string { t.Helper(); return shared(t, throwaway.RabbitMQ) }

// EachStore runs test as a subtest on an empty database of each kind.
func EachStore(t *testing.T, test func(t *testing.T, url string)) {
	if onVitess() {
		t.Run("vitess", func(t *testing.T) { test(t, Store(t)) })
		return
	}
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("mysql", func(t *testing.T) { test(t, MySQL(t)) })
	t.Run("mariadb", func(t *testing.T) { test(t, MariaDB(t)) })
}

// StartMySQL starts a private MySQL, with more arguments for mysqld.
func StartMySQL(t testing.TB, args ...string) *Server {
	t.Helper()
	return private(t, throwaway.MySQL, args)
}

// StartMariaDB starts a private MariaDB, with more arguments for mariadbd.
func StartMariaDB(t testing.TB, args ...string) *Server {
	t.Helper()
	return private(t, throwaway.MariaDB, args)
}

// StartRedis starts a private Redis, with more arguments for redis-server.
func StartRedis(t testing.TB, args ...string) *Server {
	t.Helper()
	return private(t, throwaway.Redis, args)
}

// StartRabbitMQ starts a private RabbitMQ, with more lines for rabbitmq.conf.
func StartRabbitMQ(t testing.TB, config ...string) *Server {
	t.Helper()
	return private(t, throwaway.RabbitMQ, config)
}

// SkipsVariable names the file in which Skip notes its reasons, for `make test` to print.
const SkipsVariable = "DELAYD_TEST_SKIPS"

// Skip skips a test for want of a program, or fails it if CI=true. The reason
// is one line that says what is missing and how to install it.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI=true allows no skips: %s", reason)
	}
	if path := os.Getenv(SkipsVariable); path != "" {
		skips, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		require.NoError(t, err)
		_, err = fmt.Fprintln(skips, reason)
		require.NoError(t, errors.Join(err, skips.Close()))
	}
	t.Skip(reason)
}

func database(t testing.TB, kind throwaway.Kind) string {
	t.Helper()
	url, err := throwaway.NewDatabase(shared(t, kind))
	require.NoError(t, err)
	return url
}

func shared(t testing.TB, kind throwaway.Kind) string {
	t.Helper()
	if url := os.Getenv(kind.Variable("URL")); url != "" {
		return url
	}
	return once(t, kind, func() (string, error) {
		server, err := kind.StartFast()
		if err != nil {
			return "", err
		}
		return server.URL, nil
	})
}

func private(t testing.TB, kind throwaway.Kind, options []string) *Server {
	t.Helper()
	server, err := kind.Start(options...)
	check(t, err)
	t.Cleanup(server.Close)
	return server
}

var made sync.Map // of func() (string, error)

// once makes the thing called key on the first call in this test binary.
func once(t testing.TB, key any, create func() (string, error)) string {
	t.Helper()
	get, _ := made.LoadOrStore(key, sync.OnceValues(create))
	value, err := get.(func() (string, error))()
	check(t, err)
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if missing, ok := errors.AsType[*throwaway.MissingError](err); ok {
		Skip(t, missing.Error())
	}
	if err != nil {
		t.Fatal(err)
	}
}
