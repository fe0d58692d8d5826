package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/outbox"
)

func outboxCommand() *cobra.Command {
	cmd := tableCommand("outbox", "The table through which an application schedules in its own transactions",
		outbox.MySQLSchema, outbox.MySQL57Schema, outbox.PostgresSchema, outbox.SQLiteSchema)
	cmd.AddCommand(outboxStatusCommand(), outboxRetryCommand())
	return cmd
}

func inboxCommand() *cobra.Command {
	return tableCommand("inbox", "The table in which a receiver records the callbacks that it has applied",
		inbox.MySQLSchema, inbox.MySQLSchema, inbox.PostgresSchema, inbox.SQLiteSchema)
}

// tableCommand returns the commands for a table in an application's database.
func tableCommand(name, short, mysql, mysql57, postgres, sqlite string) *cobra.Command {
	var dialect string
	schema := &cobra.Command{
		Use:     "schema",
		Short:   "Print the SQL that creates delayd_" + name,
		Example: fmt.Sprintf("  delayd %[1]s schema | mysql shop\n  delayd %[1]s schema --dialect postgres | psql shop\n  delayd %[1]s schema --dialect sqlite | sqlite3 shop.db", name),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ddl, known := map[string]string{
				"mysql": mysql, "mysql57": mysql57, "mysql5.7": mysql57, "mariadb": mysql, "postgres": postgres, "postgresql": postgres, "sqlite": sqlite,
			}[strings.ToLower(dialect)]
			if !known {
				return task.Invalid("--dialect", "%s is unknown; use mysql, mysql57, mariadb, postgres or sqlite", task.Quote(dialect))
			}
			_, err := fmt.Fprint(cmd.OutOrStdout(), ddl)
			return err
		},
	}
	schema.Flags().StringVar(&dialect, "dialect", "mysql", "mysql (8.0.13 or later), mysql57, mariadb, postgres or sqlite")
	// Cobra checks the arguments only of a command that runs, and a misspelt "schema" must not pass.
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(schema)
	return cmd
}
