package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/cli"
	"github.com/delayd/delayd/internal/dev"
)

func devCommand() *cobra.Command {
	var config dev.Config
	var queues, logLevel string
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a node for tests, whose clock can be moved",
		Long: `Run a node for an application's tests, on loopback and on a store that is deleted
when it stops. Once ready, it prints its addresses as one line of JSON.

GET /v1/clock reads its clock. POST /v1/clock:advance with {"by": "30m"} moves it,
and answers when every callback on the way has been sent and recorded.

Its flags have no variables, so that a DELAYD_OUTBOX that was meant for serve
cannot drain a real outbox into this store.`,
		Example: "  delayd dev --queues queues.yaml --outbox sqlite:shop.db",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := refuseEmpty(cmd.Flags()); err != nil {
				return err
			}
			config.Version = version
			if config.Log, err = newLogger(cmd.ErrOrStderr(), "text", logLevel); err != nil {
				return err
			}
			if queues != "" {
				config.Prepare = func(ctx context.Context, url string) error { return applyQueues(ctx, cmd, url, queues) }
			}
			return runDev(cmd, config)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.HTTPAddr, "http-addr", dev.AnyPort, "where to serve REST and the console; port 0 is any free one")
	flags.StringVar(&config.GRPCAddr, "grpc-addr", dev.AnyPort, "where to serve gRPC")
	flags.StringVar(&queues, "queues", "", "create the queues in this `FILE`, as queue apply does; - is the standard input")
	flags.StringArrayVar(&config.Outboxes, "outbox", nil, "the `URL` of a test database to relay from, as for serve; repeatable")
	flags.StringVar(&logLevel, "log-level", "warn", "debug (every call and attempt), info, warn or error")
	return cmd
}

func runDev(cmd *cobra.Command, config dev.Config) error {
	node, err := dev.Start(cmd.Context(), config)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "{\"http\": %q, \"grpc\": %q}\n", "http://"+node.HTTPAddr, node.GRPCAddr)
	select {
	case <-cmd.Context().Done():
	case err = <-node.Failed():
	}
	return errors.Join(err, node.Stop())
}

// applyQueues runs `queue apply`. Its report goes to the standard error, so that the addresses are the first line of output.
func applyQueues(ctx context.Context, parent *cobra.Command, url, file string) error {
	apply := &cobra.Command{SilenceUsage: true, SilenceErrors: true}
	apply.AddCommand(cli.Commands(func(*pflag.FlagSet) error { return nil })...)
	apply.SetIn(parent.InOrStdin())
	apply.SetOut(parent.ErrOrStderr())
	apply.SetErr(parent.ErrOrStderr())
	apply.SetArgs([]string{"queue", "apply", "--server", url, "--file", file})
	if err := apply.ExecuteContext(ctx); err != nil {
		return fmt.Errorf("--queues: %w", err)
	}
	return nil
}
