package relay

import (
	"bytes"
	"encoding/hex"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/conn/pgsql"
	"github.com/delayd/delayd/internal/task"
)

// dialect is what differs among the databases that may hold an outbox.
type dialect struct {
	schema       string // the command that prints the table
	byLane, byID string // choose the index
	deleteSQL    string
	payloadSize  string // an expression, in bytes
	limit        string // a read's, with a placeholder
	chooseRows   string // a write's condition: a format that takes the ids' placeholders, and has one for the newest time

	bind    func(statement string) string // rewrites the placeholders
	payload func(stored []byte) ([]byte, error)
}

func dialectOf(database *dburl.Database) dialect {
	d := dialect{
		deleteSQL: "DELETE FROM delayd_outbox", payloadSize: "OCTET_LENGTH(payload)", limit: "LIMIT ?", chooseRows: "id IN (%s) AND created_at_ms <= ?",
		bind:    func(statement string) string { return statement },
		payload: func(stored []byte) ([]byte, error) { return stored, nil },
	}
	switch {
	case database.SQLite:
		d.schema, d.byLane, d.byID = "`delayd outbox schema --dialect sqlite`", "INDEXED BY delayd_outbox_lane", "NOT INDEXED"
	case database.Postgres:
		d.schema, d.bind, d.payload = "`delayd outbox schema --dialect postgres`", pgsql.Number, decodeHex
		d.payloadSize = `CASE WHEN LEFT(payload, 2) = E'\\x' THEN OCTET_LENGTH(payload) / 2 - 1 ELSE OCTET_LENGTH(payload) END`
		// An outbox's statistics are always out of date, and PostgreSQL takes no hints. Subqueries hide the limit and
		// the number of ids from the planner, which then uses the indexes where it would scan a backlog for each batch.
		d.limit = "LIMIT (SELECT CAST(? AS INTEGER))"
		// It would also wait without end for a row that somebody has locked. The row is applied again instead, which does no harm.
		d.chooseRows = `id = ANY (ARRAY(SELECT id FROM delayd_outbox
			WHERE id = ANY (ARRAY(SELECT UNNEST(CAST(ARRAY[%s] AS BIGINT[])))) AND created_at_ms <= ? FOR UPDATE SKIP LOCKED))`
	default:
		// Left to itself, MySQL scans a small table, and waits there for the rows of an open transaction.
		d.schema, d.byLane, d.byID = "`delayd outbox schema`", "FORCE INDEX (delayd_outbox_lane)", "FORCE INDEX (PRIMARY)"
		d.deleteSQL = "DELETE delayd_outbox FROM delayd_outbox " + d.byID
	}
	return d
}

// decodeHex reads a payload on PostgreSQL, where the column is text, and bytes that are put into it become \x and hex digits.
func decodeHex(stored []byte) ([]byte, error) {
	digits, isHex := bytes.CutPrefix(stored, []byte(`\x`))
	if !isHex {
		return stored, nil
	}
	payload, err := hex.AppendDecode(nil, digits)
	if err != nil {
		return stored, task.Invalid("payload", `starts with \x, so the rest must be pairs of hex digits; write other text that starts so as convert_to(text, 'UTF8')`)
	}
	return payload, nil
}
