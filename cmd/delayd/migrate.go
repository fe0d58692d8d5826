package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/store/sqldb"
)

func migrateCommand() *cobra.Command {
	var storeURL, keyspace string
	var printSQL, printVSchema bool
	cmd := &cobra.Command{
		Use:     "migrate",
		Short:   "Create or upgrade the schema, for nodes that run with --no-migrate",
		Example: "  delayd migrate --store mysql://admin:password@db:3306/delayd\n  delayd migrate --print-sql | mysql delayd",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flagsFromEnv(cmd.Flags()); err != nil {
				return err
			}
			if keyspace != "" && (!printSQL || keyspace != "main" && keyspace != "tasks") {
				return errors.New("--keyspace: write --print-sql --keyspace main, or --print-sql --keyspace tasks")
			}
			if printVSchema {
				_, err := io.WriteString(cmd.OutOrStdout(), sqldb.VSchema)
				return err
			}
			database, err := parseStore(storeURL)
			if err != nil {
				return err
			}
			if printSQL && database.SQLite && cmd.Flags().Changed("store") {
				return errors.New("--print-sql is for MySQL and MariaDB; a SQLite store needs no privilege, so leave the flag out")
			}
			if printSQL {
				return printMigration(cmd.OutOrStdout(), keyspace)
			}
			if err := sqldb.Migrate(cmd.Context(), database); err != nil {
				return fmt.Errorf("--store %w", err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The schema of %s is up to date.\n", database)
			return err
		},
	}
	addStoreFlag(cmd.Flags(), &storeURL)
	cmd.Flags().BoolVar(&printSQL, "print-sql", false, "connect to nothing, and print the SQL for a DBA to run on MySQL or MariaDB")
	cmd.Flags().BoolVar(&printVSchema, "print-vschema", false, "connect to nothing, and print the VSchema of the task keyspace on Vitess")
	cmd.Flags().StringVar(&keyspace, "keyspace", "", "with --print-sql, print plain statements for one keyspace on Vitess: main or tasks")
	cmd.MarkFlagsMutuallyExclusive("print-sql", "print-vschema")
	return cmd
}

func printMigration(out io.Writer, keyspace string) error {
	script, err := sqldb.MigrationSQL()
	if keyspace != "" {
		script, err = sqldb.VitessSQL(keyspace == "tasks")
	}
	if err == nil {
		_, err = io.WriteString(out, script)
	}
	return err
}
