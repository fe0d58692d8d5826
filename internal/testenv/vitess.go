package testenv

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// onVitess reports whether the tests are run by `make test-vitess`.
func onVitess() bool { return os.Getenv("DELAYD_TEST_VITESS") != "" }

// Store returns the URL of a new, empty store: a MySQL database or, under `make test-vitess`, a Vitess with two shards.
func Store(t testing.TB) string {
	t.Helper()
	if !onVitess() {
		return MySQL(t)
	}
	v := StartVitess(t, MySQL(t), MySQL(t), MySQL(t))
	// So that a test's own SQL finds the task table. The drill, and the tests that start their own Vitess, go without.
	const rules = `{"rules": [{"from_table": "delayd.delayd_tasks", "to_tables": ["delayd_tasks.delayd_tasks"]}]}`
	require.NoError(t, v.Control("ApplyRoutingRules", "--rules", rules))
	return v.URL
}

// NeedVitess skips a test unless `make test-vitess` runs it.
func NeedVitess(t testing.TB) {
	t.Helper()
	if !onVitess() {
		t.Skip("make test-vitess runs this")
	}
}

// StartVitess starts a private Vitess on databases: the unsharded keyspace's, and then one for each shard.
func StartVitess(t testing.TB, databases ...string) *throwaway.Vitess {
	t.Helper()
	v, err := throwaway.StartVitess(databases...)
	require.NoError(t, err)
	t.Cleanup(v.Close)
	return v
}
