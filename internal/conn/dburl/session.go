package dburl

import (
	"context"
	"database/sql/driver"
	"errors"
	"regexp"
	"time"

	"github.com/go-sql-driver/mysql"
)

// ErrReadOnly is the error for a server that is not the primary.
var ErrReadOnly = errors.New("the server is read-only; name the primary, or list every server: host1:3306,host2:3306")

// Aurora's readers set only innodb_read_only, and MariaDB may give a word in place of a number.
const writableSQL = "(CONCAT(@@read_only) IN ('0', 'OFF') AND CONCAT(@@innodb_read_only) IN ('0', 'OFF'))"

var readOnlyOption = regexp.MustCompile(`(?i)read.?only`)

// recheckEvery bounds how long a user that only reads stays on a demoted server.
const recheckEvery = time.Second

// sessionSetup overrides the server defaults that would break a promise.
var sessionSetup = []string{
	// The gap locks of REPEATABLE READ block inserts and deadlock with them.
	"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	"SET SESSION autocommit = 1, innodb_lock_wait_timeout = 1, sql_safe_updates = 0",
	// The driver's escaping is wrong in a character set such as GBK, which init_connect may have chosen.
	"SET NAMES utf8mb4",
}

// mysqlConn is what database/sql uses of the driver's connection.
type mysqlConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// session is a connection that leaves its pool once its server is not the one to use.
type session struct {
	mysqlConn
	servers *mysqlServers
	era     int64 // in which it was opened
	opened  int64 // how many sessions had been opened when it last found its server writable
}

// IsValid runs when a connection goes back to its pool.
func (s *session) IsValid() bool { return s.era == s.servers.era.Load() && s.mysqlConn.IsValid() }

// QueryContext also stops a connection that has lain in its pool unused, which is never reset.
func (s *session) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if !s.IsValid() {
		return nil, driver.ErrBadConn
	}
	rows, err := s.mysqlConn.QueryContext(ctx, query, args)
	return rows, s.leaveIfDemoted(err)
}

// ExecContext runs a statement, unless the server has been demoted.
func (s *session) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := s.mysqlConn.ExecContext(ctx, query, args)
	return result, s.leaveIfDemoted(err)
}

// leaveIfDemoted has database/sql take another connection after a read-only server's refusal. The driver's
// rejectReadOnly would do so after every error 1290, which is also how a hosted server reports a full disk.
func (s *session) leaveIfDemoted(err error) error {
	const optionPrevents, readOnlyTransaction, readOnlyMode = 1290, 1792, 1836
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if ok && (e.Number == readOnlyTransaction || e.Number == readOnlyMode || e.Number == optionPrevents && readOnlyOption.MatchString(e.Message)) {
		s.Close()
		return driver.ErrBadConn
	}
	return err
}

// ResetSession runs before each use of a pooled connection. After ErrBadConn, database/sql takes another.
func (s *session) ResetSession(ctx context.Context) error {
	if !s.IsValid() {
		return driver.ErrBadConn
	}
	if err := s.mysqlConn.ResetSession(ctx); err != nil {
		return err
	}
	// A newer session may have reached a successor at the same address, through DNS or a proxy.
	opened := s.servers.opened.Load()
	if s.opened == opened && time.Since(*s.servers.checkedAt.Load()) < recheckEvery {
		return nil
	}
	s.opened = opened
	s.servers.checkedAt.Store(new(time.Now()))
	err := checkWritable(ctx, s)
	if errors.Is(err, ErrReadOnly) {
		s.servers.era.CompareAndSwap(s.era, s.era+1)
	}
	if err != nil {
		return driver.ErrBadConn
	}
	return nil
}

// prepareSession returns the size of the largest statement that the session takes.
func prepareSession(ctx context.Context, conn mysqlConn) (maxPacket int64, err error) {
	for _, statement := range sessionSetup {
		if _, err := conn.ExecContext(ctx, statement, nil); err != nil {
			return 0, err
		}
	}
	if err := checkWritable(ctx, conn); err != nil {
		return 0, err
	}
	return selectNumber(ctx, conn, "CAST(@@max_allowed_packet AS SIGNED)")
}

func checkWritable(ctx context.Context, conn mysqlConn) error {
	writable, err := selectNumber(ctx, conn, writableSQL)
	if err == nil && writable != 1 {
		return ErrReadOnly
	}
	return err
}

func selectNumber(ctx context.Context, conn mysqlConn, expression string) (int64, error) {
	rows, err := conn.QueryContext(ctx, "SELECT "+expression, nil)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	values := make([]driver.Value, 1)
	err = rows.Next(values)
	number, _ := values[0].(int64)
	return number, err
}
