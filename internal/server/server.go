// Package server puts one node together. The order of starting and stopping is all in this file.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/api"
	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/dispatch"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/observe/alert"
	"github.com/delayd/delayd/internal/observe/failing"
	"github.com/delayd/delayd/internal/observe/metrics"
	"github.com/delayd/delayd/internal/relay"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/target"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/upkeep/bulk"
	"github.com/delayd/delayd/internal/upkeep/recurring"
	"github.com/delayd/delayd/internal/upkeep/retention"
	"github.com/delayd/delayd/internal/upkeep/rewind"
)

// Config is a node's flags.
type Config struct {
	HTTPAddr, GRPCAddr string
	Insecure           bool
	Tokens             *access.Tokens // nil turns authentication off
	TLS                *tls.Config    // nil for plain text
	Store              *dburl.Database
	NoMigrate          bool
	Outboxes           []string // URLs
	NewBackend         func(context.Context, backend.DueSource) (backend.Backend, error)
	NoDispatch         bool
	NoSweep            bool          // for tests of a backend
	ConnectionAge      time.Duration // for tests; 0 is the default
	Targets            target.Factory
	Alerts             *alert.Sender // nil for none
	Version            string
	Log                *slog.Logger
	// NewClock, which only `delayd dev` sets, gives the node the calls that move its clock.
	NewClock func(*api.Service, []*relay.Outbox) api.Clock
}

// Server is a running node.
type Server struct {
	// HTTPAddr and GRPCAddr are where it listens.
	HTTPAddr, GRPCAddr string

	log      *slog.Logger
	store    *store.Store
	backend  backend.Backend
	metrics  *metrics.Metrics
	front    *front
	outboxes []*relay.Outbox
	// The workers stop first. They need the store's watcher until they have.
	workers, watcher group
}

// Start returns once the node is serving. ctx bounds only the start.
func Start(ctx context.Context, config Config) (_ *Server, err error) {
	s := &Server{log: config.Log, metrics: metrics.New(), workers: newGroup(), watcher: newGroup()}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Stop())
		}
	}()
	if s.front, err = listen(config); err != nil {
		return nil, err
	}
	if s.store, err = openStore(ctx, config); err != nil {
		return nil, fmt.Errorf("--store %w", err)
	}
	s.watcher.run(s.store.Watch)
	for _, url := range config.Outboxes {
		outbox, err := relay.Open(url)
		if err != nil {
			return nil, fmt.Errorf("--outbox: %w", err)
		}
		s.outboxes = append(s.outboxes, outbox)
	}
	leads := &dispatch.Leads{}
	backend, err := config.NewBackend(ctx, leads.Source(s.store))
	if err != nil {
		return nil, err
	}
	s.backend = leads.Backend(backend)
	s.metrics.AddGauges(s.watcher.ctx, config.Version, report.Reader{Store: s.store}, backend.Err)
	s.metrics.AddShards(s.store.ShardsDown)
	s.metrics.AddJunk(backend)

	results := failing.New(s.store, s.log)
	s.watcher.run(results.Run)
	in := &intake.Intake{Store: s.store, Backend: s.backend, Metrics: s.metrics, Log: s.log, OnAck: results.Note}
	var bulkSince task.Millis
	if config.NoDispatch {
		bulkSince = s.store.Now() // a restored backup's half-done operation must not carry on by itself
	}
	service := &api.Service{Store: s.store, Intake: in, Bulk: bulk.New(in, bulkSince, s.log), QueuesChanged: func(context.Context) {}}
	service.Recurring = recurring.New(in, s.log)
	alerts := alert.New(config.Alerts, s.store, s.log)
	s.workers.run(service.Bulk.Run)
	s.workers.run(alerts.Run)
	relays := s.startRelays(in, alerts)
	for _, r := range relays {
		service.Relays = append(service.Relays, r)
	}
	if !config.NoDispatch {
		dispatcher := dispatch.New(dispatch.Config{
			Store: s.store, Backend: s.backend, Leads: leads, NewTarget: config.Targets.New,
			Metrics: s.metrics, Log: s.log, OnHold: alerts.Hold, OnEnd: results.Note, NoSweep: config.NoSweep, MayClaim: relays.AwaitCancels,
		})
		service.QueuesChanged, service.Lease = dispatcher.Reload, s.front.untilDraining(dispatcher.Lease)
		service.Concurrency = dispatcher.Concurrency
		s.workers.run(dispatcher.Run)
		s.workers.run(service.Recurring.Run)
		s.workers.run(service.RecordWorkers)
		s.workers.run(func(ctx context.Context) {
			retention.Run(ctx, retention.Deleter{Store: s.store, Deletable: service.Recurring.WithoutNeededOccurrences}, s.log)
		})
		s.workers.run(func(ctx context.Context) { rewind.Run(ctx, in, s.log) })
	}
	if config.NewClock != nil {
		service.Clock = config.NewClock(service, s.outboxes)
	}

	if err := s.front.serve(service, s.store, s.metrics); err != nil {
		return nil, err
	}
	s.watcher.run(s.front.reportHealth(s.store))
	if config.Tokens != nil {
		s.watcher.run(func(ctx context.Context) { config.Tokens.Watch(ctx, s.log) })
	}
	s.HTTPAddr, s.GRPCAddr = s.front.httpListener.Addr().String(), s.front.grpcListener.Addr().String()
	s.log.Info("serving", "http", s.HTTPAddr, "grpc", s.GRPCAddr, "store", config.Store.String(), "dispatch", !config.NoDispatch,
		"version", config.Version, "authentication", config.Tokens != nil, "tls", config.TLS != nil)
	return s, nil
}

func (s *Server) startRelays(in *intake.Intake, alerts *alert.Alerter) (relays relay.Relays) {
	working := map[string]func() bool{}
	for _, outbox := range s.outboxes {
		r := &relay.Relay{Outbox: outbox, Intake: in, Log: s.log, OnRefused: alerts.Refused}
		relays, working[outbox.Name()] = append(relays, r), r.Working
		s.workers.run(r.Run)
	}
	s.metrics.AddOutboxes(working)
	return relays
}

func openStore(ctx context.Context, config Config) (*store.Store, error) {
	if !config.NoMigrate {
		if err := sqldb.Migrate(ctx, config.Store); err != nil {
			return nil, err
		}
	}
	return store.Open(ctx, config.Store, config.Log)
}

// Failed yields an error if a listener dies.
func (s *Server) Failed() <-chan error { return s.front.failed }

// Stop starts no more attempts, lets those in flight finish, and records them. The node takes
// calls until then, because a pull worker that cannot extend its lease has to drop its job.
func (s *Server) Stop() (err error) {
	if s.front == nil {
		return nil // it could not listen, so nothing else has started
	}
	s.front.drain()
	s.workers.stop()
	s.front.stop()
	if s.backend != nil {
		err = s.backend.Close()
	}
	for _, outbox := range s.outboxes {
		err = errors.Join(err, outbox.Close())
	}
	s.watcher.stop()
	if s.store != nil {
		err = errors.Join(err, s.store.Close())
	}
	return err
}

// group is loops that stop together.
type group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running *sync.WaitGroup
}

func newGroup() group {
	ctx, cancel := context.WithCancel(context.Background())
	return group{ctx: ctx, cancel: cancel, running: &sync.WaitGroup{}}
}

func (g group) run(loop func(context.Context)) { g.running.Go(func() { loop(g.ctx) }) }

func (g group) stop() {
	g.cancel()
	g.running.Wait()
}
