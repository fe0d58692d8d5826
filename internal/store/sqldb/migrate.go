package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/delayd/delayd/internal/conn/dburl"
)

//go:embed migrations
var migrations embed.FS

const versionTable = "delayd_migrations"

// Migrate brings the schema up to date. Several nodes may call it at once.
func Migrate(ctx context.Context, database *dburl.Database) error {
	_ = database.MakePrivate() // Open tries again, and warns
	db := database.Open(4)
	defer db.Close()
	err := db.PingContext(ctx)
	if err == nil {
		err = migrate(ctx, database, db)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", database, err)
	}
	return nil
}

func migrate(ctx context.Context, database *dburl.Database, db *sql.DB) error {
	keyspace, err := taskKeyspace(ctx, database, db)
	if err != nil {
		return err
	}
	if keyspace != "" {
		if checkSchema(ctx, database, db) == nil {
			return nil
		}
		return cmp.Or(migrateVitess(ctx, db, keyspace), checkSchema(ctx, database, db))
	}
	if !database.SQLite && db.QueryRowContext(ctx, "SELECT 1 FROM "+versionTable+" LIMIT 1").Scan(new(int)) != nil {
		// goose would make these two statements, but after a stop between them it refuses the table for good.
		for _, statement := range []string{createVersionTable, fmt.Sprintf(recordVersion, 0)} {
			if _, err := execWhole(ctx, db, statement); err != nil {
				return fmt.Errorf("migrate: %w", err)
			}
		}
	}
	provider, err := newProvider(database, db)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	return checkSchema(ctx, database, db)
}

// MigrationSQL is what Migrate does to MySQL or MariaDB, as a script for the mysql client.
// Each statement can be run again, so the one script suits a database at any version.
func MigrationSQL() (string, error) {
	files, err := fs.Glob(migrations, "migrations/mysql/*.sql")
	if err != nil {
		return "", err
	}
	const record = recordVersion + ";\n"
	script := fmt.Appendf([]byte(scriptStart+createVersionTable+";\n\n"), record, 0)
	for _, file := range files {
		version, err := goose.NumericComponent(file)
		if err != nil {
			return "", err
		}
		text, err := migrations.ReadFile(file)
		if err != nil {
			return "", err
		}
		script = fmt.Appendf(script, "\n-- Version %d\n%s\n", version, strings.ReplaceAll(string(text), "-- +goose Up\n", ""))
		script = fmt.Appendf(script, record, version)
	}
	return string(script), nil
}

const scriptStart = `-- Creates or upgrades delayd's tables in the current database. It is safe to run again.
SET autocommit = 1;

`

// createVersionTable and recordVersion do as goose does, and can be run again.
const createVersionTable = `CREATE TABLE IF NOT EXISTS ` + versionTable + ` (
    id         BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
    version_id BIGINT          NOT NULL,
    is_applied BOOLEAN         NOT NULL,
    tstamp     DATETIME        NULL DEFAULT CURRENT_TIMESTAMP
) ENGINE = InnoDB`

const recordVersion = "INSERT INTO " + versionTable + " (version_id, is_applied) SELECT %[1]d, 1 FROM DUAL\n" +
	"    WHERE NOT EXISTS (SELECT 1 FROM " + versionTable + " WHERE version_id = %[1]d)"

func newProvider(database *dburl.Database, db *sql.DB) (*goose.Provider, error) {
	dialect, folder := goose.DialectSQLite3, "migrations/sqlite"
	options := []goose.ProviderOption{goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true)}
	if !database.SQLite {
		// A row is the lock, since Galera has no GET_LOCK.
		locker, err := lock.NewMySQLTableLocker(lock.WithTableName("delayd_migration_lock"), lock.WithTableLockTimeout(time.Second, 600),
			lock.WithTableRetryPolicy(func(err error) bool {
				_, refused := errors.AsType[*mysql.MySQLError](err) // such as a missing privilege, which no wait will mend
				return !refused || lostToAnotherWrite(err) || waitedForLock(err)
			}))
		if err != nil {
			return nil, err
		}
		dialect, folder, options = goose.DialectMySQL, "migrations/mysql", append(options, goose.WithLocker(locker))
	}
	files, err := fs.Sub(migrations, folder)
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(dialect, db, files, options...)
}

// checkSchema only reads, for a user who has no right to create tables.
func checkSchema(ctx context.Context, database *dburl.Database, db *sql.DB) error {
	if err := db.PingContext(ctx); err != nil {
		return err
	}
	provider, err := newProvider(database, db)
	if err != nil {
		return err
	}
	sources := provider.ListSources()
	want := sources[len(sources)-1].Version
	var have int64
	if err := db.QueryRowContext(ctx, "SELECT MAX(version_id) FROM "+versionTable).Scan(&have); err != nil {
		return fmt.Errorf("found no delayd schema; run `delayd migrate` (%w)", err)
	}
	switch {
	case have < want:
		return fmt.Errorf("the schema is at version %d and this delayd needs %d; run `delayd migrate`", have, want)
	case have > want:
		return fmt.Errorf("the schema is at version %d and this delayd knows only %d; upgrade delayd", have, want)
	}
	return nil
}
