package dburl

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
)

// mysqlServers connects to whichever of its servers takes writes, so that
// delayd follows a failover.
type mysqlServers struct {
	all   []driver.Connector
	first atomic.Int32 // where to look first
}

// sessionSetup overrides the server defaults that would break a promise.
var sessionSetup = []string{
	// The gap locks of REPEATABLE READ block inserts and deadlock with them.
	"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	"SET SESSION autocommit = 1, innodb_lock_wait_timeout = 1",
}

func (m *mysqlServers) Driver() driver.Driver { return &mysql.MySQLDriver{} }

func (m *mysqlServers) Connect(ctx context.Context) (driver.Conn, error) {
	var failure error
	first := int(m.first.Load())
	for i := range m.all {
		at := (first + i) % len(m.all)
		conn, err := connectWritable(ctx, m.all[at])
		if err == nil {
			m.first.Store(int32(at))
			return conn, nil
		}
		// A server that hangs may use up the caller's time: let the next caller start past it.
		m.first.CompareAndSwap(int32(at), int32((at+1)%len(m.all)))
		if failure != nil {
			err = fmt.Errorf("%w; %w", failure, err)
		}
		if failure = err; ctx.Err() != nil {
			break
		}
	}
	return nil, failure
}

func connectWritable(ctx context.Context, server driver.Connector) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := prepareSession(ctx, conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func prepareSession(ctx context.Context, conn driver.Conn) error {
	for _, statement := range sessionSetup {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, "SELECT CONCAT(@@read_only) IN ('0', 'OFF')", nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	writable := make([]driver.Value, 1)
	if err := rows.Next(writable); err != nil {
		return err
	}
	if writable[0] != int64(1) {
		return errors.New("the server is read-only; name the primary, or list every server: host1:3306,host2:3306")
	}
	return nil
}
