// Package dburl opens the databases that users name by URL: delayd's own store,
// and the applications' databases that hold an outbox.
package dburl

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"
	"strings"
	"time"

	"modernc.org/sqlite"
)

// Database is a parsed URL. It connects to nothing until it is used.
type Database struct {
	SQLite    bool
	Postgres  bool   // only an application's
	path      string // of a SQLite database
	display   string
	connector driver.Connector
	movedNow  string // the clock of a Throwaway
}

// Parse reads "sqlite:PATH", a mysql:// URL, or a go-sql-driver DSN.
// Its errors never show the password.
func Parse(text string) (*Database, error) {
	text = strings.TrimSpace(text)
	if path, ok := strings.CutPrefix(text, "sqlite:"); ok {
		return parseSQLite(strings.TrimPrefix(path, "//"))
	}
	if postgresScheme.MatchString(text) {
		return nil, errors.New("PostgreSQL can hold an application's outbox, but not delayd's store; write " + mysqlForm + " or sqlite:delayd.db")
	}
	return parseMySQL(text)
}

// String names the database without its password.
func (d *Database) String() string { return d.display }

// Open returns a new pool of at most size connections.
func (d *Database) Open(size int) *sql.DB {
	db := sql.OpenDB(d.connector)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	// Connections are renewed so that they follow an address that has moved.
	db.SetConnMaxLifetime(5 * time.Minute)
	return db
}

// NowSQL is an expression for the database's clock in Unix milliseconds,
// rounded down, whatever the zone of the session or the server.
func (d *Database) NowSQL() string {
	if d.movedNow != "" {
		return d.movedNow
	}
	if d.SQLite {
		return "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)"
	}
	if d.Postgres {
		return "CAST(FLOOR(EXTRACT(EPOCH FROM statement_timestamp()) * 1000) AS BIGINT)"
	}
	return "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)"
}

// WritableSQL is an expression that is false on a server that has been demoted.
// Pools leave such a server within a second; a read that cannot be that stale asks this too.
func (d *Database) WritableSQL() string {
	if d.SQLite {
		return "1"
	}
	return writableSQL
}

// MaxStatement is the size of the largest statement that the server takes, as of the latest connection.
func (d *Database) MaxStatement() int {
	servers, ok := d.connector.(*mysqlServers)
	if !ok {
		return 1_000_000_000 // SQLite's, and about PostgreSQL's
	}
	return int(servers.maxPacket.Load())
}

// DropSessions keeps every pool from using again a connection to a server that is open now.
func (d *Database) DropSessions() {
	if servers, ok := d.connector.(*mysqlServers); ok {
		servers.era.Add(1)
	}
}

func parseSQLite(path string) (*Database, error) {
	if path == "" || strings.HasPrefix(path, ":memory:") {
		return nil, errors.New("SQLite needs a file, as in sqlite:delayd.db")
	}
	// With WAL, only synchronous=FULL keeps every commit through a power cut.
	const options = "?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_txlock=immediate"
	connector, err := sqlite.NewConnector("file:" + (&url.URL{Path: path}).EscapedPath() + options)
	return &Database{SQLite: true, path: path, display: "sqlite:" + path, connector: connector}, err
}
