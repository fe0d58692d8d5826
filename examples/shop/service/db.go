package service

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	_ "github.com/go-sql-driver/mysql" // the "mysql" driver
	_ "modernc.org/sqlite"             // the "sqlite" driver

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/outbox"
)

// isolation avoids the gap locks of MySQL's default, which deadlock with inserts.
const isolation = sql.LevelReadCommitted

// OpenDB opens a database, and creates the outbox, the inbox and any of the tables
// that it lacks. Those are written for MySQL, where VARBINARY makes names compare exactly.
func OpenDB(ctx context.Context, name string, tables ...string) (*sql.DB, error) {
	driver, source, conns := "mysql", name, 16
	schema := append([]string{outbox.MySQLSchema, inbox.MySQLSchema}, tables...)
	if path, ok := strings.CutPrefix(name, "sqlite:"); ok {
		driver, source, conns = "sqlite", path+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_txlock=immediate", 1
		schema = []string{outbox.SQLiteSchema, inbox.SQLiteSchema, strings.ReplaceAll(strings.Join(tables, ";"), "VARBINARY", "VARCHAR")}
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		return nil, fmt.Errorf("--db: write sqlite:PATH or user:password@tcp(host:3306)/database: %w", err)
	}
	db.SetMaxOpenConns(conns)
	db.SetMaxIdleConns(conns)
	for _, statement := range schema {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			db.Close()
			return nil, fmt.Errorf("--db: %w", err)
		}
	}
	return db, nil
}

// InTx commits what work writes, unless it returns an error.
func (s *Service) InTx(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := s.DB.BeginTx(ctx, &sql.TxOptions{Isolation: isolation})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Changed takes the results of a conditional write, and reports whether its condition held.
func Changed(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// Querier is a database or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Select returns a query's rows. fields says where in a T the columns go.
func Select[T any](ctx context.Context, db Querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var one T
		if err := rows.Scan(fields(&one)...); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}
