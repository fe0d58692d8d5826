package dburl

import (
	"context"
	"net/url"

	"modernc.org/sqlite"
)

// Throwaway creates a SQLite database for tests. It syncs nothing, and its clock is
// ahead of the machine's by the milliseconds in its table delayd_clock.
func Throwaway(ctx context.Context, path string) (*Database, error) {
	const options = "?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_txlock=immediate"
	connector, err := sqlite.NewConnector("file:" + (&url.URL{Path: path}).EscapedPath() + options)
	if err != nil {
		return nil, err
	}
	d := &Database{SQLite: true, path: path, display: "sqlite:" + path, connector: connector}
	d.movedNow = "(" + d.NowSQL() + " + (SELECT ahead_ms FROM delayd_clock))"
	db := d.Open(1)
	defer db.Close()
	_, err = db.ExecContext(ctx, "CREATE TABLE delayd_clock AS SELECT 0 AS ahead_ms")
	return d, err
}
