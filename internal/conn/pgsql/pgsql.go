// Package pgsql has what the outbox, the inbox and the relay share to speak to PostgreSQL. It imports no driver.
package pgsql

import (
	"errors"
	"strconv"
	"strings"
)

// The SQLSTATE codes that delayd tells apart.
const (
	SerializationFailure = "40001"
	NoRight              = "42501"
	SyntaxError          = "42601"
	NoColumn             = "42703"
	NoTable              = "42P01"
)

// Number rewrites each ? as $1, $2 and so on. It is for delayd's own statements, which have no ? in a literal.
func Number(statement string) string {
	var numbered strings.Builder
	for i, part := range strings.Split(statement, "?") {
		if i > 0 {
			numbered.WriteString("$" + strconv.Itoa(i))
		}
		numbered.WriteString(part)
	}
	return numbered.String()
}

// State returns the SQLSTATE of an error from pgx or lib/pq, and "" for any other.
func State(err error) string {
	var refusal interface{ SQLState() string }
	if errors.As(err, &refusal) {
		return refusal.SQLState()
	}
	return ""
}
