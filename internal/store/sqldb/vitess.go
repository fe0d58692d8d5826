package sqldb

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/delayd/delayd/internal/conn/dburl"
)

// On Vitess the store's database is an unsharded keyspace, with the small tables and the
// clock. The task table alone is in a second keyspace, which has its name and this after it.
const taskKeyspaceSuffix = "_tasks"

// VSchema is that of the task keyspace.
//
//go:embed vschema.json
var VSchema string

// vitessRows is the most rows that a tablet returns by default.
const vitessRows = 10_000

// taskKeyspace returns the name of the task keyspace, or "" if the server is no vtgate.
func taskKeyspace(ctx context.Context, database *dburl.Database, db *sql.DB) (name string, err error) {
	if database.SQLite {
		return "", nil
	}
	if _, err := db.ExecContext(ctx, "SHOW VITESS_SHARDS"); isMySQL(err, syntaxError) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	err = db.QueryRowContext(ctx, "SELECT DATABASE()").Scan(&name)
	return name + taskKeyspaceSuffix, err
}

func quoted(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// direct gives a statement the directives that it needs on Vitess.
func direct(query string, partial bool) string {
	verb, rest, _ := strings.Cut(query, " ")
	switch {
	case verb != "SELECT":
		// Each shard commits by itself. A transaction would hold locks across round trips, and still not be atomic.
		return verb + " /*vt+ MULTI_SHARD_AUTOCOMMIT=1 */ " + rest
	case partial:
		return verb + " /*vt+ CONSOLIDATOR=disabled SCATTER_ERRORS_AS_WARNINGS=1 QUERY_TIMEOUT_MS=400 */ " + rest
	default:
		// The consolidator would let a read share the result of one that began before our write.
		return verb + " /*vt+ CONSOLIDATOR=disabled */ " + rest
	}
}

// plainStatement finds the statements of a migration that change something. An ALTER is taken out of the guard around it.
var plainStatement = regexp.MustCompile(`(?ms)^(?:CREATE TABLE|INSERT INTO|DELETE FROM) .*?;$|ALTER TABLE [^']*`)

// VitessSQL is the script of MigrationSQL for the task keyspace or the main one, without the guards that a vtgate does not run.
func VitessSQL(forTasks bool) (string, error) {
	script, err := MigrationSQL()
	var plain strings.Builder
	for _, statement := range plainStatement.FindAllString(script, -1) {
		if strings.Contains(statement, "EXISTS delayd_tasks") == forTasks {
			plain.WriteString(strings.TrimSuffix(statement, ";") + ";\n\n")
		}
	}
	return plain.String(), err
}

// migrateVitess runs the script of MigrationSQL a statement at a time, since a vtgate runs
// neither its guards nor goose. Each can be run again, so nodes that start together need no lock.
func migrateVitess(ctx context.Context, db *sql.DB, keyspace string) error {
	if _, err := newShards(keyspace).list(ctx, db); err != nil {
		return err
	}
	script, err := MigrationSQL()
	if err != nil {
		return err
	}
	const addedAlready, droppedAlready = 1060, 1091
	for _, statement := range plainStatement.FindAllString(script, -1) {
		statement = strings.Replace(statement, "EXISTS delayd_tasks", "EXISTS "+quoted(keyspace)+".delayd_tasks", 1)
		if _, err := db.ExecContext(ctx, statement); err != nil && !isMySQL(err, addedAlready, droppedAlready) {
			return fmt.Errorf("migrate: %w", err)
		}
	}
	return nil
}

// onVitess changes what a vtgate needs changed.
func (d dialect) onVitess(keyspace string) dialect {
	for _, sql := range []*string{&d.Tasks, &d.ByID, &d.ByWake} {
		*sql = quoted(keyspace) + "." + *sql
	}
	d.DeleteByID, d.MostRows = "DELETE FROM "+d.Tasks, vitessRows
	d.NoTable = " FROM delayd_deployment" // or the vtgate would answer from its own clock
	return d
}

func (s *DB) suitVitess(ctx context.Context) error {
	keyspace, err := taskKeyspace(ctx, s.Database, s.heartbeat)
	if keyspace == "" || err != nil {
		return err
	}
	s.dialect, s.shards = s.onVitess(keyspace), newShards(keyspace)
	s.Main.vitess, s.Reports.vitess = true, true
	s.heartbeat.SetMaxOpenConns(s.Writers) // so that a shard that hangs keeps no other from its heartbeat
	s.heartbeat.SetMaxIdleConns(s.Writers)
	return s.shards.findHeartbeats(ctx, s.heartbeat)
}
