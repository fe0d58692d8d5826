// Package inbox gives each of delayd's callbacks one effect, however often it
// arrives. It verifies the signature, then records the callback's key in the
// same transaction as the handler's writes.
//
// It works on MySQL, MariaDB, PostgreSQL and SQLite through database/sql, with any driver.
// Set Config.Postgres for PostgreSQL, and open SQLite with a busy timeout.
package inbox

import (
	"context"
	"database/sql"
	_ "embed" // for the schemas
	"errors"
	"fmt"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/delayd/delayd/internal/conn/pgsql"
)

// MySQLSchema creates the delayd_inbox table on MySQL or MariaDB, if it is missing.
//
//go:embed mysql.sql
var MySQLSchema string

// SQLiteSchema creates the delayd_inbox table on SQLite, if it is missing.
//
//go:embed sqlite.sql
var SQLiteSchema string

// PostgresSchema creates the delayd_inbox table and its index on PostgreSQL, if they are missing.
//
//go:embed postgres.sql
var PostgresSchema string

const (
	// columnSize bounds a key and a consumer's name. A lax sql_mode would cut a
	// longer one short, and so take two keys for one.
	columnSize = 128
	pruneBatch = 1000
)

// Config says whose callbacks an Inbox accepts.
type Config struct {
	// Secrets are the queue's "whsec_…" signing secrets. A signature by any one
	// of them is enough, which allows a rotation.
	Secrets []string
	// Unsigned accepts callbacks from anyone, for a queue that has no secrets.
	Unsigned bool
	// Consumer tells apart receivers that share a database and each get a copy
	// of the same message, as from a fanout exchange. Otherwise leave it empty.
	Consumer string
	// Isolation is that of the handler's transaction. The default is the database's.
	Isolation sql.IsolationLevel
	// Postgres says that the database is PostgreSQL.
	Postgres bool
}

// Handler applies a message through tx, and neither commits nor rolls back.
// On an error nothing is kept, and delayd calls again; see also Snooze and Never.
// Return any error of tx at once: after a deadlock, MySQL commits each further statement on its own.
type Handler func(ctx context.Context, tx *sql.Tx, m Message) error

// BatchHandler applies many messages through tx, whose keys all commit with it. It gets only those
// that are new, and at least one. On an error nothing is kept, and it is run again on each half,
// and so on, so that the error, or a Snooze or a Never, ends up on the message that caused it.
type BatchHandler func(ctx context.Context, tx *sql.Tx, messages []Message) error

// Inbox receives callbacks into one database. It is safe for concurrent use.
type Inbox struct {
	db        *sql.DB
	config    Config
	verifiers []*webhooks.Webhook
}

// New returns an Inbox on db, which must have the delayd_inbox table.
func New(db *sql.DB, config Config) (*Inbox, error) {
	if config.Unsigned == (len(config.Secrets) > 0) {
		return nil, errors.New("inbox: set either Secrets, to the queue's signing secrets, or Unsigned")
	}
	if len(config.Consumer) > columnSize {
		return nil, fmt.Errorf("inbox: Consumer is %d bytes long; shorten it to %d or fewer", len(config.Consumer), columnSize)
	}
	in := &Inbox{db: db, config: config}
	for i, secret := range config.Secrets {
		verifier, err := webhooks.NewWebhook(strings.TrimSpace(secret))
		if err != nil {
			return nil, fmt.Errorf(`inbox: Secrets[%d] must be "whsec_" and base64, as in the queue's signing_secrets: %w`, i, err)
		}
		in.verifiers = append(in.verifiers, verifier)
	}
	return in, nil
}

// bind gives a statement the database's placeholders.
func (in *Inbox) bind(statement string) string {
	if in.config.Postgres {
		return pgsql.Number(statement)
	}
	return statement
}

// Prune forgets this consumer's keys that are older than age, and returns how
// many. A callback whose key is forgotten takes effect again, so keep keys for
// as long as a task could be retried, or replayed from DEAD.
func (in *Inbox) Prune(ctx context.Context, age time.Duration) (int64, error) {
	if age <= 0 {
		return 0, fmt.Errorf("inbox: an age of %s would forget every key; give a positive one", age)
	}
	last := time.Now().Add(-age).UnixMilli()
	var pruned int64
	for more := true; more; {
		// In short transactions, and without DELETE … LIMIT, which SQLite lacks.
		through := last
		err := in.db.QueryRowContext(ctx,
			in.bind(`SELECT received_at_ms FROM delayd_inbox WHERE consumer = ? AND received_at_ms <= ? ORDER BY received_at_ms LIMIT 1 OFFSET ?`),
			in.config.Consumer, last, pruneBatch).Scan(&through)
		if more = !errors.Is(err, sql.ErrNoRows); more && err != nil {
			return pruned, fmt.Errorf("inbox: prune: %w", err)
		}
		result, err := in.db.ExecContext(ctx,
			in.bind(`DELETE FROM delayd_inbox WHERE consumer = ? AND received_at_ms <= ?`), in.config.Consumer, through)
		if err != nil {
			return pruned, fmt.Errorf("inbox: prune: %w", err)
		}
		deleted, err := result.RowsAffected()
		if err != nil {
			return pruned, fmt.Errorf("inbox: prune: %w", err)
		}
		pruned += deleted
	}
	return pruned, nil
}
