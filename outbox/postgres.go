package outbox

import (
	_ "embed" // for the schema
	"encoding/hex"
)

// PostgresSchema creates the delayd_outbox table and its index on PostgreSQL, if they are missing.
//
//go:embed postgres.sql
var PostgresSchema string

// Postgres marks a transaction as PostgreSQL's, as in Cancel(ctx, Postgres(tx), queue, id). A transaction
// does not tell its database, and a statement in the wrong dialect would abort it.
func Postgres(tx Tx) Tx { return postgresTx{tx} }

type postgresTx struct{ Tx }

// postgresPayload spells any bytes for the text column, as PostgreSQL prints a BYTEA.
func postgresPayload(payload []byte) any {
	if len(payload) == 0 {
		return nil
	}
	return `\x` + hex.EncodeToString(payload)
}
