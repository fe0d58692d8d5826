package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/backend/heapqueue"
	"github.com/delayd/delayd/internal/backend/horizon"
	"github.com/delayd/delayd/internal/backend/keyexpiry"
	"github.com/delayd/delayd/internal/dbpoll"
	"github.com/delayd/delayd/internal/dlxqueue"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/wheel"
	"github.com/delayd/delayd/internal/zsetqueue"
)

const backendNames = "wheel, zset, dlx, dbpoll, heap or expiry"

// backendFlags is the only place that knows every backend.
type backendFlags struct {
	name, redis, amqp, queueType, pollInterval string
}

type newBackend = func(context.Context, backend.DueSource) (backend.Backend, error)

func (f *backendFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.name, "backend", "wheel", "what wakes tasks: "+backendNames)
	flags.StringVar(&f.redis, "redis", "", "for zset and expiry: redis://:password@host:6379, or rediss://, redis+sentinel://, redis+cluster://")
	flags.StringVar(&f.amqp, "amqp", "", "for dlx: amqp://user:password@host:5672/vhost; for a cluster, several with commas between")
	flags.StringVar(&f.queueType, "amqp-queue-type", string(dlxqueue.Classic), "for dlx: classic, or quorum for a cluster")
	flags.StringVar(&f.pollInterval, "poll-interval", task.FormatDuration(dbpoll.DefaultInterval), "for dbpoll: the time between polls, from 1ms to 1s")
}

func (f *backendFlags) parse(log *slog.Logger) (newBackend, error) {
	name := strings.ToLower(strings.TrimSpace(f.name))
	log = log.With("backend", name)
	interval, err := task.ParseDuration(f.pollInterval)
	if err != nil {
		return nil, task.Invalid("--poll-interval", "%v", err)
	}
	// With longer, the sweep would do the waking.
	if interval < time.Millisecond || interval > time.Second {
		return nil, task.Invalid("--poll-interval", "%s is out of range; use 1ms to 1s", task.Quote(f.pollInterval))
	}
	queueType := dlxqueue.QueueType(strings.ToLower(strings.TrimSpace(f.queueType)))
	if queueType != dlxqueue.Classic && queueType != dlxqueue.Quorum {
		return nil, task.Invalid("--amqp-queue-type", "%s is unknown; use classic or quorum", task.Quote(f.queueType))
	}

	switch name {
	case "wheel":
		return f.local(log, func(s backend.DueSource) backend.Backend { return horizon.New(s, wheel.New(s.Now()), log) }), nil
	case "heap":
		return f.local(log, func(s backend.DueSource) backend.Backend { return horizon.New(s, heapqueue.New(), log) }), nil
	case "dbpoll":
		return f.local(log, func(s backend.DueSource) backend.Backend { return dbpoll.New(s, interval, log) }), nil
	case "zset":
		return f.remote("--redis", f.redis, "redis://localhost:6379", func(s backend.DueSource) (backend.Backend, error) {
			return zsetqueue.Open(s, f.redis, log)
		})
	case "expiry":
		return f.remote("--redis", f.redis, "redis://localhost:6379", func(s backend.DueSource) (backend.Backend, error) {
			return keyexpiry.Open(s, f.redis, log)
		})
	case "dlx":
		return f.remote("--amqp", f.amqp, "amqp://user:password@localhost:5672", func(s backend.DueSource) (backend.Backend, error) {
			return dlxqueue.Open(s, f.amqp, queueType, log)
		})
	default:
		return nil, task.Invalid("--backend", "%s is unknown; use %s", task.Quote(f.name), backendNames)
	}
}

// local wraps a backend that needs no server. A server's URL is no error, so
// that one configuration can be tried with every backend.
func (f *backendFlags) local(log *slog.Logger, create func(backend.DueSource) backend.Backend) newBackend {
	if f.redis != "" || f.amqp != "" {
		log.Warn("this backend uses neither --redis nor --amqp; for those, give --backend zset or --backend dlx")
	}
	return func(_ context.Context, source backend.DueSource) (backend.Backend, error) { return create(source), nil }
}

// remote wraps a backend whose server's URL is given by flag.
func (f *backendFlags) remote(flag, url, example string, open func(backend.DueSource) (backend.Backend, error)) (newBackend, error) {
	if url == "" {
		return nil, task.Invalid(flag, "is required by --backend %s; give a URL such as %s", f.name, example)
	}
	return func(_ context.Context, source backend.DueSource) (backend.Backend, error) {
		backend, err := open(source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		return backend, nil
	}, nil
}
