package main

import (
	"context"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/horizon"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/wheel"
)

// backendFlags is the only place that knows every backend.
type backendFlags struct {
	name string
}

func (f *backendFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.name, "backend", "wheel", "what wakes tasks: wheel")
}

func (f *backendFlags) parse(log *slog.Logger) (func(context.Context, task.DueSource) (task.Backend, error), error) {
	if f.name != "wheel" {
		return nil, task.Invalid("--backend", "%s is unknown; use wheel", task.Quote(f.name))
	}
	return func(_ context.Context, source task.DueSource) (task.Backend, error) {
		return horizon.New(source, wheel.New(source.Now()), log), nil
	}, nil
}
