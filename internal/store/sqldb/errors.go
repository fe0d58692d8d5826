package sqldb

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/task"
)

// syntaxError is how a server says that it lacks a feature.
const syntaxError = 1064

// ErrLocked is the error of a statement that gave up waiting for a lock, and so changed nothing.
var ErrLocked = task.Refuse(task.Overloaded, "another database session holds a lock that this request needs; try again, or end that session's transaction")

// ErrContended refuses a conditional write that has lost ChangeRounds times.
var ErrContended = task.Refuse(task.Overloaded, "the task keeps changing under this request; try again")

// Cause is a kind of outage. It holds no word of the database's own, so anyone may see it.
type Cause struct{ Name, Text string }

var (
	unreachable = Cause{"unreachable", "it cannot be reached"}
	silent      = Cause{"silent", "it has stopped answering"}
	readOnly    = Cause{"read_only", "it is read-only"}
	denied      = Cause{"denied", "it denies delayd's user access or a privilege"}
	full        = Cause{"full", "its disk or tablespace is full"}
	blocked     = Cause{"blocked", "its writes do not finish, as when the task table is locked or the disk is full"}
	failing     = Cause{"failing", "it answers with an error, which the node's log shows"}
)

// causeOf says what kind of outage a driver's error would be.
func causeOf(err error) Cause {
	switch {
	case errors.Is(err, dburl.ErrReadOnly), isSQLite(err, sqlite3.SQLITE_READONLY):
		return readOnly
	case isMySQL(err, 1044, 1045, 1142, 1143, 1227):
		return denied
	case isMySQL(err, 1021, 1114), isSQLite(err, sqlite3.SQLITE_FULL):
		return full
	case waitedForLock(err), isSQLite(err, sqlite3.SQLITE_BUSY):
		return blocked
	case errors.Is(err, context.DeadlineExceeded):
		return silent
	case errors.As(err, new(*mysql.MySQLError)), errors.As(err, new(*sqlite.Error)):
		return failing
	}
	return unreachable
}

// RefusalOf turns a statement's error into what its caller is told.
func RefusalOf(err error) error {
	switch {
	case err == nil, task.ReasonOf(err) != "":
		return err
	case waitedForLock(err):
		return ErrLocked
	case wouldFailAgain(err):
		return fault(err)
	}
	return task.Refuse(task.StoreUnavailable, "the store is unavailable (%v); try again shortly", err)
}

func fault(cause error) error {
	return task.Refuse(task.Internal, "the store is up, but delayd could not use it for this request (%v); trying again will not help until an operator mends that", cause)
}

// wouldFailAgain reports an error that lies in the statement or its data, and not in the server's state.
func wouldFailAgain(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case !ok:
		return errors.Is(err, mysql.ErrPktTooLarge) ||
			isSQLite(err, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_RANGE)
	case causeOf(err) == denied, isMySQL(err, 1049, 1146, 1203, 1226):
		return false // These share the class of a syntax error: a missing database or table, and a user's quotas.
	}
	// The classes are cardinality, data, constraint, syntax, and a trigger's signal. The numbers are bad values of no class.
	return slices.Contains([]string{"21", "22", "23", "42", "45"}, string(e.SQLState[:2])) ||
		isMySQL(err, 1265, 1364, 1366, 3819) || strings.Contains(e.Message, "max_allowed_packet") ||
		strings.HasPrefix(e.Message, "syntax error at") // a vtgate's
}

// lostToAnotherWrite reports a deadlock or MariaDB's snapshot conflict.
// Each rolls back an autocommit statement whole.
func lostToAnotherWrite(err error) bool { return isMySQL(err, 1213, 1020) }

// waitedForLock reports a lock wait that timed out, or that NOWAIT forbade.
func waitedForLock(err error) bool { return isMySQL(err, 1205, 3572) }

func isMySQL(err error, numbers ...uint16) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, e.Number)
}

func isSQLite(err error, codes ...int) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && slices.Contains(codes, e.Code()&0xff) // the rest is an extended code
}
