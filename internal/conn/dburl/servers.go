package dburl

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
)

// mysqlServers connects to whichever of its servers takes writes, so that
// delayd follows a failover. All the pools of a Database share it.
type mysqlServers struct {
	all   []driver.Connector
	first atomic.Int32 // where to look first

	era       atomic.Int64 // sessions of an earlier one are not used again
	opened    atomic.Int64 // counts sessions
	checkedAt atomic.Pointer[time.Time]
	maxPacket atomic.Int64 // of the latest session

	mu      sync.Mutex
	current int // the server of this era's sessions
}

func (m *mysqlServers) Driver() driver.Driver { return &mysql.MySQLDriver{} }

func (m *mysqlServers) Connect(ctx context.Context) (driver.Conn, error) {
	var failure error
	first := int(m.first.Load())
	for i := range m.all {
		at, era := (first+i)%len(m.all), m.era.Load()
		conn, err := m.connectWritable(ctx, m.all[at])
		if err == nil {
			m.first.Store(int32(at))
			return m.admit(conn, at, era), nil
		}
		if errors.Is(err, ErrReadOnly) {
			m.leave(at)
		}
		// A server that hangs may use up the caller's time: let the next caller start past it.
		if !errors.Is(err, context.Canceled) {
			m.first.CompareAndSwap(int32(at), int32((at+1)%len(m.all)))
		}
		if failure != nil {
			err = fmt.Errorf("%w; %w", failure, err)
		}
		failure = err
		if ctx.Err() != nil {
			break
		}
	}
	return nil, failure
}

// admit makes a session of a connection that was begun in era. One to another server ends the era.
func (m *mysqlServers) admit(conn mysqlConn, server int, era int64) *session {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current != server {
		m.current, era = server, m.era.Add(1)
	}
	m.checkedAt.Store(new(time.Now()))
	return &session{mysqlConn: conn, servers: m, era: era, opened: m.opened.Add(1)}
}

// leave ends the era if its sessions are on a server.
func (m *mysqlServers) leave(server int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == server {
		m.era.Add(1)
	}
}

func (m *mysqlServers) connectWritable(ctx context.Context, server driver.Connector) (mysqlConn, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	opened, err := server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn := opened.(mysqlConn)
	maxPacket, err := prepareSession(ctx, conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	m.maxPacket.Store(maxPacket)
	return conn, nil
}
