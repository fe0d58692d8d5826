package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/outbox"
)

func execute(line string) (string, error) {
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(strings.Fields(line))
	root.SetOut(&out)
	err := root.Execute()
	return out.String(), err
}

func TestSchemaCommands(t *testing.T) {
	for line, want := range map[string]string{
		"outbox schema":                     outbox.MySQLSchema,
		"outbox schema --dialect SQLite":    outbox.SQLiteSchema,
		"outbox schema --dialect postgres":  outbox.PostgresSchema,
		"inbox schema --dialect PostgreSQL": inbox.PostgresSchema,
		"inbox schema --dialect mariadb":    inbox.MySQLSchema,
		"inbox schema --dialect sqlite":     inbox.SQLiteSchema,
	} {
		printed, err := execute(line)
		assert.NoError(t, err)
		assert.Equal(t, want, printed, line)
	}
	for line, want := range map[string]string{"outbox schema --dialect oracle": "use mysql, mysql57, mariadb, postgres or sqlite", "inbox shema": "unknown command"} {
		printed, err := execute(line)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, printed)
	}
}
