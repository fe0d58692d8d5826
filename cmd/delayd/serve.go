package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/observe/alert"
	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/server"
	"github.com/delayd/delayd/internal/task"
)

// serveFlags is the flags of serve. Those that need no parsing go straight into config.
type serveFlags struct {
	config                             server.Config
	store                              string
	security                           securityFlags
	backend                            backendFlags
	alertURL, alertFormat, alertSecret string
	logFormat, logLevel                string
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node. Each flag is also a variable: --http-addr is DELAYD_HTTP_ADDR.
After SIGTERM it starts no more attempts, lets those in flight finish, and records them.`,
		Example: `  delayd serve
  delayd serve --store mysql://delayd:password@db:3306/delayd`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flagsFromEnv(cmd.Flags()); err != nil {
				return err
			}
			if err := refuseEmpty(cmd.Flags()); err != nil {
				return err
			}
			if err := f.parse(); err != nil {
				return err
			}
			return serve(cmd.Context(), f.config)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.config.HTTPAddr, "http-addr", "127.0.0.1:7080", "where to serve REST, the console, /healthz, /readyz and /metrics")
	flags.StringVar(&f.config.GRPCAddr, "grpc-addr", "127.0.0.1:7070", "where to serve gRPC")
	flags.BoolVar(&f.config.Insecure, "insecure", false, "allow an address that other machines can reach without authentication")
	f.security.add(flags)
	addStoreFlag(flags, &f.store)
	flags.BoolVar(&f.config.NoMigrate, "no-migrate", false, "do not create or upgrade the schema at start")
	flags.BoolVar(&f.config.NoDispatch, "no-dispatch", false, "take calls, but fire nothing and delete nothing")
	f.backend.add(flags)
	flags.StringArrayVar(&f.config.Outboxes, "outbox", nil, "an application's database to relay from: a postgres:// URL, or as for --store; add ?queue_prefix=P to confine it; repeatable")
	flags.StringVar(&f.alertURL, "alert-url", "", "where to POST when tasks die, a queue holds or an outbox refuses rows")
	flags.StringVar(&f.alertFormat, "alert-format", "json", alert.Formats)
	flags.StringVar(&f.alertSecret, "alert-secret", "", "signs alerts: a whsec_ secret, or a DingTalk or Feishu robot's")
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug (every call and attempt), info, warn or error")
	return cmd
}

// refuseEmpty keeps a secret that failed to arrive from turning off a protection or the alerts.
func refuseEmpty(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if strings.TrimSpace(flag.Value.String()) == "" {
			err = task.Invalid("--"+flag.Name, "is set but empty; give it a value, or leave out the flag and its variable")
		}
	})
	return err
}

func (f *serveFlags) parse() (err error) {
	f.config.Version = version
	if f.config.Log, err = newLogger(os.Stderr, f.logFormat, f.logLevel); err != nil {
		return err
	}
	if err := f.security.parse(&f.config); err != nil {
		return err
	}
	if f.config.Store, err = parseStore(f.store); err != nil {
		return err
	}
	if f.alertURL != "" {
		if f.config.Alerts, err = alert.NewSender(f.alertURL, f.alertFormat, f.alertSecret); err != nil {
			return err
		}
	}
	f.config.NewBackend, err = f.backend.parse(f.config.Log)
	return err
}

func serve(ctx context.Context, config server.Config) error {
	// The live heap is a few megabytes, so a burst would spend a sixth of its CPU collecting it.
	// Unlike a higher GOGC, ballast adds no more than its own size to a large heap.
	defer runtime.KeepAlive(make([]byte, 32<<20))
	stopTracing := tracing.Export(ctx, config.Version, config.Log)
	defer stopTracing()
	node, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case err = <-node.Failed():
	}
	config.Log.Info("stopping: waiting for the attempts in flight")
	return errors.Join(err, node.Stop())
}

func addStoreFlag(flags *pflag.FlagSet, store *string) {
	flags.StringVar(store, "store", "sqlite:delayd.db", "sqlite:PATH for one node, or mysql://user:password@host:3306/database")
}

func parseStore(text string) (*dburl.Database, error) {
	database, err := dburl.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("--store: %w", err)
	}
	return database, nil
}

// durationInMillis names a duration's unit, where slog's JSON has bare nanoseconds.
func durationInMillis(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Kind() != slog.KindDuration {
		return attr
	}
	return slog.Float64(attr.Key+"_ms", float64(attr.Value.Duration().Microseconds())/1000)
}

func newLogger(out io.Writer, format, levelName string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, task.Invalid("--log-level", "%s is unknown; use debug, info, warn or error", task.Quote(levelName))
	}
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		options.ReplaceAttr = durationInMillis
		return slog.New(slog.NewJSONHandler(out, options)), nil
	default:
		return nil, task.Invalid("--log-format", "%s is unknown; use text or json", task.Quote(format))
	}
}
