// Command delayd calls you back at a time of your choosing, unless you cancel first.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	_ "time/tzdata" // for a machine or an image that has no time zones

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "delayd:", strings.Join(strings.Fields(err.Error()), " "))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "delayd",
		Short:         "Calls you back at a time of your choosing, unless you cancel first",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(serveCommand(), devCommand(), migrateCommand(), outboxCommand(), inboxCommand())
	root.AddCommand(append(cli.Commands(flagsFromEnv), versionCommand())...)
	return root
}

// flagsFromEnv sets each flag that was not given from its variable: --http-addr
// from DELAYD_HTTP_ADDR. A repeatable flag takes several values with spaces between.
func flagsFromEnv(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "DELAYD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		text, set := os.LookupEnv(name)
		if !set || flag.Changed || err != nil {
			return
		}
		values := []string{strings.TrimSpace(text)}
		if _, repeatable := flag.Value.(pflag.SliceValue); repeatable && values[0] != "" {
			values = strings.Fields(text)
		} else if values[0] == "" && flag.DefValue != "" {
			// Most likely a secret that failed to mount: the default must not stand in for it.
			err = fmt.Errorf("%s is set but empty; give it a value, or unset it", name)
			return
		}
		for _, value := range values {
			if setErr := flags.Set(flag.Name, value); setErr != nil {
				err = fmt.Errorf("%s: %w", name, setErr)
			}
		}
	})
	return err
}
