package testenv

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv/sqltap"
)

// Tap puts a tap in front of a mysql:// URL, and returns the URL that leads through it.
func Tap(t testing.TB, databaseURL string) (*sqltap.Tap, string) {
	t.Helper()
	u, err := url.Parse(databaseURL)
	require.NoError(t, err)
	tap, err := sqltap.Start(u.Host)
	require.NoError(t, err)
	t.Cleanup(tap.Close)
	u.Host = tap.Addr
	return tap, u.String()
}
