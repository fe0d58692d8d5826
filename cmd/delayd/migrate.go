package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/store"
)

func migrateCommand() *cobra.Command {
	var storeURL string
	cmd := &cobra.Command{
		Use:     "migrate",
		Short:   "Create or upgrade the schema, for nodes that run with --no-migrate",
		Example: "  delayd migrate --store mysql://admin:password@db:3306/delayd",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flagsFromEnv(cmd.Flags()); err != nil {
				return err
			}
			database, err := parseStore(storeURL)
			if err != nil {
				return err
			}
			if err := store.Migrate(cmd.Context(), database); err != nil {
				return fmt.Errorf("--store %w", err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The schema of %s is up to date.\n", database)
			return err
		},
	}
	addStoreFlag(cmd.Flags(), &storeURL)
	return cmd
}
